/* Stacks of sources for the tests of merging and planning. */
#pragma once

#include "job/build.h"
#include "unit.h"

/* Must not be moved. */
struct merged {
	struct request request;
	struct builder builder;
	struct plan *plan; /* empty, but for its tree */
	struct tree *tree;
	struct error err;
};

/* `sources` ends with NULL. Returns how merging went. */
int merged_init(struct merged *merged, const char *const *sources);
void merged_cleanup(struct merged *merged);

void make_text(const char *path, const char *text);
/* A raw initramfs of one source. */
void make_initramfs(const char *path, const char *source);
/* A folder of a few names, drawn from so few that those of two such folders often meet. */
void make_colliding_folder(const char *path);

/* A line for each name, in order, with all that unpacking keeps. A new string. */
char *describe_rootfs(struct rootfs *fs);
