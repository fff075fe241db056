/* --depfile: a rule for make or ninja that says what an archive is made of. */
#pragma once

#include "cli/settings.h"

/* Before the archive is saved, so that no new archive ever stands beside an old rule. */
int depfile_write(const struct settings *settings, const struct stack *stack,
		  const struct target *output, struct error *err);
/* After that. Makes the archive newer than its inputs, unless one has changed since it was read. */
int depfile_date_output(const struct settings *settings, const struct stack *stack,
			const struct target *output, struct error *err);
