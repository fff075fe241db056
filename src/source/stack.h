/* The sources as they were read: a layer for each, and all that their nodes point into. */
#pragma once

#include "deps/needs.h"
#include "source/folder/scan.h"
#include "source/initramfs.h"
#include "source/remarks.h"
#include "source/tracked.h"

/* One name that a source gives. */
struct layer_item {
	const char *name;           /* in the archive; "" for the root */
	const struct node *node;    /* NULL to say nothing of the name itself */
	const struct folder *below; /* what a folder on the disk holds, or NULL */
	unsigned line;              /* of a list, or 0 */
};

/*
 * What any kind of source yields: items, with folders before what is in them, or else members. If
 * anything installed is wanted, one more layer at the end has the needs of all.
 */
struct layer {
	const char *label;
	ARRAY(struct layer_item) items;
	struct container *container;       /* held, or NULL */
	const struct initramfs *initramfs; /* that container, if it is one */
	const struct needs *needs;         /* the stack's */
	bool drops_members;                /* merging sets it */
};

/* Its initramfs, if the bytes of that are to be passed on as they are. */
static inline const struct initramfs *layer_forwarded(const struct layer *layer)
{
	return layer->initramfs && !layer->initramfs->is_flattened ? layer->initramfs : NULL;
}

struct stack {
	ARRAY(struct layer) layers;
	struct needs *needs; /* held, or NULL */
	/* The stack whose layers the first ones are, or NULL. What follows here is of the others.
	 */
	const struct stack *common;
	bool is_private;
	struct remarks remarks; /* merging and planning add theirs */

	ARRAY(struct scan *) scans;
	struct table scans_by_place, containers_by_stamp; /* for the next load to reuse */
	struct tracked tracked;
	struct arena arena;
};

void stack_free(struct stack *stack);
DEFINE_AUTO(stack, stack_free)

/* How many of its layers are of sources, which is all but that of the needs. */
static inline size_t stack_source_count(const struct stack *stack)
{
	return stack ? stack->layers.count - (stack->needs != NULL) : 0;
}

/* Whether anything has changed that is not inside a scanned folder. */
bool stack_tracked_changed(const struct stack *stack);
/* Visits each folder of each scan, until a visit fails. */
int stack_each_contents(const struct stack *stack, scan_contents_fn visit, void *context);
