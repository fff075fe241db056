/* Lists in the syntax of the kernel's gen_init_cpio; see vcpio-list(5). Parsing does no I/O. */
#pragma once

#include "base/diagnostics.h"
#include "source/rules.h"

#define LIST_SIZE_MAX (256 * MIB)
#define LIST_LINE_MAX (64 * KIB)

enum list_syntax {
	LIST_NATIVE,
	/* gen_init_cpio's own: no quotes or trailing comments, and unknown lines are skipped. */
	LIST_KERNEL,
};

/* One name. A line with several names for a file gives several, which share `location`. */
struct list_item {
	unsigned line;
	const char *name;     /* native: normalised, and "" for the root */
	const char *location; /* of a file, a tree or a layer, with its variables expanded */
	const char *target;   /* of a symlink */
	uint32_t mode;        /* with the type */
	uint32_t uid, gid;
	dev_t rdev;
	uint32_t names; /* on its line */
	bool is_tree, has_owner, is_optional;
};

struct list {
	ARRAY(struct list_item) items;  /* in the order written */
	ARRAY(struct list_item) layers; /* in the order written; they have no names */
	want_array wants;               /* in the order written; their `layer` is not set */
	struct arena arena;
};

struct list_text {
	const char *label; /* for messages */
	const char *bytes;
	size_t size;
	enum list_syntax syntax;
	const char *host; /* the value of ${HOST} in place of the environment's, or NULL */
	struct diagnostics *diagnostics;
};

int list_parse(const struct list_text *text, struct list *list, struct error *err);
void list_cleanup(struct list *list);
