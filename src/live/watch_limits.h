/* How much inotify may be used, and where it is of any use. */
#pragma once

#include <stddef.h>

/* The watches that one mount may take; the rest of the user's are left to other programs. */
size_t watch_limit(void);

/* Why watching this folder would miss changes, or NULL. */
const char *watch_obstacle(int folder);
