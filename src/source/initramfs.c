#include "source/initramfs.h"

#include "source/indexer.h"
#include "source/kind.h"
#include "source/uki.h"

static void initramfs_cleanup(struct container *container)
{
	struct initramfs *initramfs = (struct initramfs *)container;

	joined_image_cleanup(&initramfs->sections);
	free(initramfs->members.items);
	free(initramfs->segments.items);
}

static int index_input(struct initramfs *initramfs, const struct cpio_input *input,
		       const struct rules *rules, struct error *err)
{
	static const struct cpio_visitor visitor = {
		.member = indexer_keep_member,
		.segment_end = indexer_keep_segment,
		.bootconfig = indexer_keep_bootconfig,
	};

	initramfs->bootconfig = input->size;
	initramfs->is_flattened = rules->flattens;
	return rules->flattens ? flatten_index(initramfs, input, rules, err)
			       : cpio_walk(input, &visitor, &initramfs, err);
}

static int index_file(struct container *container, const struct file_image *open,
		      const struct rules *rules, struct error *err)
{
	struct initramfs *initramfs = (struct initramfs *)container;
	struct cpio_input input = cpio_input_of_file(&open->source.fd, open->image.size);

	initramfs->bytes = container->whole;
	return index_input(initramfs, &input, rules, err);
}

static int index_uki(struct container *container, const struct file_image *open,
		     const struct rules *rules, struct error *err)
{
	struct initramfs *initramfs = (struct initramfs *)container;
	int r = uki_find_initramfs(&open->image, &initramfs->sections, err);
	struct cpio_input input = image_as_input(&initramfs->sections.image);

	initramfs->bytes = &initramfs->sections.image;
	if (r == 0)
		r = index_input(initramfs, &input, rules, err);
	array_each(piece, &initramfs->sections.pieces)
		piece->image = container->whole;
	return r;
}

/* A cut between two entries leaves no other trace, unless it also cuts a compressed stream. */
static int check_end(struct loader *loader, const struct layer *layer)
{
	const struct initramfs *initramfs = layer->initramfs;

	if (initramfs->members.count == 0 || member_is_trailer(array_last(&initramfs->members)))
		return 0;
	if (!array_last(&initramfs->segments)->segment.codec)
		return error_set(loader->err, -EBADMSG,
				 "%s: has no trailer, so it seems cut short; if it is whole, pipe "
				 "it through gzip",
				 layer->label);
	remarks_add(&loader->stack->remarks,
		    "%s: has no trailer, so whatever packed it may have failed", layer->label);
	return 0;
}

int initramfs_load(struct loader *loader, struct found *found, struct layer *layer)
{
	const struct rules *rules = &loader->recipe->rules;
	const char *obstacle;
	struct container_kind kind = { .size = sizeof(struct initramfs),
				       .read = found->format == FORMAT_UKI ? index_uki : index_file,
				       .cleanup = initramfs_cleanup };
	int r = loader_need_container(loader, found, layer, &kind);

	if (r < 0)
		return r;
	layer->initramfs = (const struct initramfs *)layer->container;
	obstacle = layer->container->remote ? remote_obstacle(layer->container->remote) : NULL;
	if (obstacle)
		remarks_add(&loader->stack->remarks, "%s: read through the mount: %s", layer->label,
			    obstacle);
	return rules->flattens ? check_end(loader, layer) : 0;
}
