/* What checking an image has to say, on its way to whoever prints it. */
#pragma once

#include "base/error.h"

struct finding {
	bool is_error;       /* something would be dropped, clobbered or different */
	const char *name;    /* of the entry, or "" for the image as a whole */
	const char *message; /* complete in itself, so it has the name too */
};

struct findings {
	/* Optional. The finding lasts until it returns. */
	void (*tell)(void *context, const struct finding *finding);
	void *context;
	size_t errors;
};

void findings_fail(struct findings *findings, const char *name, const char *format, ...)
	PRINTF(3, 4);
void findings_warn(struct findings *findings, const char *name, const char *format, ...)
	PRINTF(3, 4);
