/* A progress bar on the terminal, for work of over a second. There is one, as there is one stderr.
 */
#pragma once

#include <stdio.h>

#include "base/scope.h"

/* Does nothing unless stderr is a terminal. */
void progress_begin(void);
/* A copy_options.proceed. */
bool progress_show(void *context, uint64_t offset, uint64_t end);
/* Safe in a signal handler. */
void progress_erase(void);

/* `share` of `width` columns, filled with `full` and then with `empty`. */
void bar_put(FILE *out, double share, int width, const char *full, const char *empty);
