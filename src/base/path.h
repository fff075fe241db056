/* Paths: joining, splitting, and opening without surprises. */
#pragma once

#include <sys/stat.h>

#include "base/scope.h"

#define SYMLINKS_MAX 40 /* in one lookup, as in the kernel */
/* The components of symlinks' targets that a model of a filesystem follows in all. */
#define SYMLINK_STEPS_MAX (50 * MIB)

/*
 * Opens `path`, of any length, following no symlink in any component. Returns a descriptor
 * (close-on-exec) or a negative errno. With O_PATH, a final symlink is opened itself.
 */
int path_open(int folder, const char *path, int flags);

/* Whether `path`, followed from `folder` through no symlink, is the file that is open as `fd`. */
bool path_leads_to(int folder, const char *path, int fd);

/*
 * Visits each name but "." and "..", and allows it to be removed. Stops with a negative errno at a
 * visit that fails, or if the folder cannot be read to its end.
 */
int folder_each_name(int folder, int (*visit)(int folder, const char *name, void *context),
		     void *context);

/* These return a new string, or NULL without memory. */
char *path_join(const char *folder, const char *name); /* `folder` may be "" */
char *path_absolute(const char *cwd, const char *path);
char *path_folder(const char *path); /* "." if it has none */

/* Copies a name, possibly onto itself, without "." components, doubled or outer slashes. */
void path_tidy(const char *name, char *tidied);
/* Copies the next component and moves *path behind it: 1, 0 at the end, or -ENAMETOOLONG. */
int path_next_name(const char **path, char name[NAME_MAX + 1]);
/* What follows the last slash. */
const char *path_name(const char *path);
/* Whether canonical `path` is `folder` or lies below it. */
bool path_is_within(const char *path, const char *folder);

/* The name under which the kernel shows a descriptor, or a name inside that folder. */
struct fd_path {
	char text[32 + NAME_MAX + 1];
};
struct fd_path path_of_fd(int fd, const char *name);

/* A name in a folder, recognisable without touching whatever is mounted on it. */
struct place {
	dev_t dev;
	ino_t ino;
	char name[NAME_MAX + 1];
};
int place_of(const char *path, struct place *place);
bool place_is(const struct place *place, const struct stat *folder, const char *name);
