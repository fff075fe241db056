/* How a scan learns what has changed since the one before. Called from several threads. */
#pragma once

#include "base/scope.h"

struct watcher {
	/* Nothing from an earlier scan may be reused. */
	bool distrusts_all;
	bool watches_files;

	/* Starts to watch an open folder or, given `name`, a file in it. Returns a number, or 0. */
	int (*watch)(struct watcher *watcher, int folder, const char *name);
	/* Whether anything happened to that inode or, given `name`, to that name in it. */
	bool (*saw_change)(const struct watcher *watcher, int watch, const char *name);
};
