/* The sources as they were read: a layer for each, and all that their nodes point into. */
#pragma once

#include "format/ko.h"
#include "source/folder/scan.h"
#include "source/initramfs.h"
#include "source/tracked.h"

/* One name that a source gives. */
struct layer_item {
	const char *name;           /* in the archive; "" for the root */
	const struct node *node;    /* NULL to say nothing of the name itself */
	const struct folder *below; /* what a folder on the disk holds, or NULL */
	unsigned line;              /* of a list, or 0 */
	bool passes; /* if it is a folder, its mode may be only what mkdir has given it */
};

typedef ARRAY(struct layer_item) item_array;

/* A whiteout: a name of the earlier layers that is to go. */
struct removal {
	const char *name;
	bool is_opaque; /* only what is in it goes */
	bool follows;   /* it is opaque, and no entry of the tar replaces a symlink of that name */
};

typedef ARRAY(struct removal) removal_array;

/* What any kind of source yields: items, with folders before what is in them, or else members. */
struct layer {
	const char *label;
	const struct source *source;
	struct stamp identity;         /* of the file that the source is, unless it is a folder */
	const removal_array *removals; /* sorted, and applied before the items; or NULL */
	item_array items;
	struct container *container;       /* held, or NULL */
	const struct initramfs *initramfs; /* if `container` is one: that, or its flat form */
	bool drops_members;                /* merging sets it */
};

/* The layer's initramfs, if the bytes of that are to be passed on as they are. */
static inline const struct initramfs *layer_forwarded(const struct layer *layer)
{
	return layer->initramfs && !layer->initramfs->is_flattened ? layer->initramfs : NULL;
}

/* Where installed things are looked up. Each member is canonical, or NULL. */
struct needs_places {
	const char *sysroot, *kmoddir;
};

struct stack {
	ARRAY(struct layer) layers;
	want_array wants; /* of the command line and of all layers */
	struct needs_places places;
	/* The stack that the first layers are borrowed from, or NULL. */
	const struct stack *common;

	/* The rest is about the layers that are not borrowed. */
	struct diagnostics diagnostics; /* kept; resolving, merging and planning add theirs */
	size_t layer_lines;
	ARRAY(struct scan *) scans;
	struct table scans_by_place, containers_by_stamp; /* for the next load to reuse */
	struct tracked tracked;
	struct arena arena;
};

/* NULL without memory. */
struct stack *stack_new(void);
void stack_free(struct stack *stack);
DEFINE_AUTO(stack, stack_free)

/* The compression of the last member that has any, among the images; or NULL. */
const struct codec *stack_codec(const struct stack *stack, bool of_flattened_only);

/* Visits each folder of each scan, until a visit fails. */
int stack_each_contents(const struct stack *stack, scan_contents_fn visit, void *context);

/* A slash does not tell, since aliases such as devname:net/tun have one too. */
static inline bool want_is_module_file(const struct want *want)
{
	return want->kind == WANT_MODULE && ko_stem_length(want->name) > 0;
}

/*
 * A relative path in the want starts where the locations of its list do. That of a program or a
 * library starts at the sysroot, if there is one.
 */
int stack_add_want(struct stack *stack, const struct recipe *recipe, struct want want,
		   struct error *err);

/* The sum of the sizes of the layers that are initramfs images, as they are stored. */
uint64_t stack_size_of_images(const struct stack *stack);
