#include "source/initramfs.h"

#include <string.h>

#include "base/threads.h"
#include "source/kind.h"

/* The context of the indexer's callbacks begins with a pointer to the initramfs. */
static int indexer_keep_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct initramfs *initramfs = *(struct initramfs **)context;
	struct arena *arena = &initramfs->container.arena;
	struct cpio_member kept = *member;
	int r = container_check_limits(&initramfs->container, initramfs->members.count, err);

	if (r < 0)
		return r;
	kept.name = arena_string(arena, member->name);
	if (member->target)
		kept.target = arena_string(arena, member->target);
	if (!kept.name || (member->target && !kept.target) ||
	    array_push(&initramfs->members, kept) < 0)
		return error_memory(err);
	return 0;
}

static int indexer_keep_segment(void *context, const struct cpio_segment *segment,
				struct error *err)
{
	struct initramfs *initramfs = *(struct initramfs **)context;
	struct indexed_segment indexed = { .segment = *segment };

	if (segment->flaw && !initramfs->is_flattened)
		return error_set(err, -EBADMSG, "%s; recompress it, or use --flatten",
				 segment->flaw);
	if (initramfs->segments.count > 0)
		indexed.first = array_last(&initramfs->segments)->first +
				array_last(&initramfs->segments)->count;
	indexed.count = initramfs->members.count - indexed.first;
	return array_push(&initramfs->segments, indexed) < 0 ? error_memory(err) : 0;
}

static int indexer_keep_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	(*(struct initramfs **)context)->bootconfig = offset;
	return 0;
}

#define NO_MEMBER SIZE_MAX

/* The names of one file. Data that comes with an excluded name must go to another. */
struct link_group {
	struct newc_link_key key;
	size_t kept; /* the last name that is in the index */
	uint64_t offset;
	uint32_t size; /* of data that waits for a name that is kept */
};

/* Indexes an image that is flattened: applies the rules to the members, and stores their data. */
struct flattener {
	struct initramfs *initramfs; /* first, for the indexer */
	const struct recipe *recipe;
	struct storer storer;
	struct table groups;
	struct arena arena;

	/* The member in hand. */
	struct cpio_member member;
	bool is_excluded, is_stored;
	uint32_t sum;
};

static void forget_groups(struct flattener *flattener)
{
	table_cleanup(&flattener->groups);
	arena_cleanup(&flattener->arena);
}

static void flattener_cleanup(struct flattener *flattener)
{
	forget_groups(flattener);
	storer_cleanup(&flattener->storer);
}

/* NULL without memory. */
static struct link_group *group_of(struct flattener *flattener, const struct newc_header *header)
{
	struct newc_link_key key = newc_link_key(header);
	uint64_t hash = hash_bytes(&key, sizeof(key), 0);
	struct link_group *group = table_find(&flattener->groups, hash, newc_same_link, &key);

	if (group)
		return group;
	group = arena_new(&flattener->arena, struct link_group);
	if (!group)
		return NULL;
	*group = (struct link_group){ .key = key, .kept = NO_MEMBER };
	return table_add(&flattener->groups, hash, group) < 0 ? NULL : group;
}

static bool is_linked_file(const struct newc_header *header)
{
	return S_ISREG(header->mode) && newc_can_link(header);
}

static int pass_data_on(struct flattener *flattener, struct error *err)
{
	const struct cpio_member *member = &flattener->member;
	struct link_group *group = group_of(flattener, &member->header);
	struct cpio_member *kept;

	if (!group)
		return error_memory(err);
	if (member->header.size > 0) {
		group->offset = member->data_offset;
		group->size = member->header.size;
	}
	if (!flattener->is_excluded)
		group->kept = flattener->initramfs->members.count - 1;
	if (group->kept == NO_MEMBER || group->size == 0)
		return 0;
	kept = &flattener->initramfs->members.items[group->kept];
	kept->data_offset = group->offset;
	kept->header.size = group->size;
	group->size = 0;
	return container_check_limits(&flattener->initramfs->container, flattener->groups.count,
				      err);
}

static int end_member(struct flattener *flattener, struct error *err)
{
	int r = flattener->is_excluded ? 0
				       : indexer_keep_member(flattener, &flattener->member, err);

	if (r < 0 || flattener->recipe->rules->excludes.count == 0 ||
	    !is_linked_file(&flattener->member.header))
		return r;
	return pass_data_on(flattener, err);
}

/* What an earlier run has added for the sake of its layout. A guard is overridden in any case. */
static bool is_padding(const struct cpio_member *member)
{
	return (member_is_filler(member) && strcmp(member->name, ".") == 0) ||
	       member_is_marker(member) ||
	       (S_ISDIR(member->header.mode) && strcmp(member->name, PAD_FOLDER) == 0);
}

/* A guard may stand before a folder, and then has to go with it. */
static bool is_excluded(const struct recipe *recipe, const struct cpio_member *member)
{
	mode_t mode = member->header.mode;
	char name[NEWC_NAMESIZE_MAX];

	if (recipe->rules->excludes.count == 0 || member_is_trailer(member))
		return false;
	path_tidy(member->name, name);
	return recipe_excludes_whole(recipe, name,
				     S_ISDIR(mode) || mode == S_IFIFO || mode == S_IFSOCK);
}

static int begin_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct flattener *flattener = context;
	const struct newc_header *header = &member->header;
	struct node node = { .mode = header->mode, .uid = header->uid, .gid = header->gid };
	bool has_data = S_ISREG(header->mode) && header->size > 0;
	int r;

	if (is_padding(member))
		return 0;
	if (member_is_trailer(member))
		forget_groups(flattener);
	flattener->member = *member;
	flattener->member.packed = false;
	node_adopt(&node, header->mtime, flattener->recipe->rules);
	flattener->member.header.uid = node.uid;
	flattener->member.header.gid = node.gid;
	flattener->member.header.mtime = node.mtime;
	flattener->is_excluded = is_excluded(flattener->recipe, member);
	flattener->member.is_reowned = node.flags & NODE_REOWNED;
	flattener->is_stored =
		has_data && member->packed && (!flattener->is_excluded || is_linked_file(header));
	flattener->sum = 0;
	if (!flattener->is_stored && !(has_data && header->has_check))
		return end_member(flattener, err);
	r = flattener->is_stored
		    ? storer_begin_file(&flattener->storer, member->name, header->size, err)
		    : 0;
	return r < 0 ? r : 1;
}

/* The kernel is not going to see the old checksum, so this is the last chance to notice. */
static int take_data(void *context, const char *bytes, size_t size, bool last, struct error *err)
{
	struct flattener *flattener = context;
	struct cpio_member *member = &flattener->member;
	int r = flattener->is_stored ? storer_append(&flattener->storer, bytes, size, err) : 0;

	if (member->header.has_check)
		flattener->sum = newc_sum(flattener->sum, bytes, size);
	if (r < 0 || !last)
		return r;
	if (member->header.has_check && flattener->sum != member->header.check)
		return error_set(err, -EBADMSG, "%s has a wrong checksum", member->name);
	r = flattener->is_stored ? storer_end_file(&flattener->storer, &member->data_offset, err)
				 : 0;
	return r < 0 ? r : end_member(flattener, err);
}

static void initramfs_cleanup(struct container *container)
{
	struct initramfs *initramfs = (struct initramfs *)container;

	if (initramfs->tree)
		initramfs->free_tree(initramfs->tree);
	container_release(initramfs->flat);
	joined_image_cleanup(&initramfs->sections);
	free(initramfs->members.items);
	free(initramfs->segments.items);
}

#define FLATTENED "is flattened, since "

/* Indexes a member of an image that is to be forwarded, and gives up if --exclude matches it. */
static int keep_unless_excluded(void *context, const struct cpio_member *member, struct error *err)
{
	struct flattener *flattener = context;

	if (is_padding(member) || !is_excluded(flattener->recipe, member))
		return indexer_keep_member(context, member, err);
	flattener->initramfs->is_flattened = true;
	diagnose_note(&flattener->initramfs->container.diagnostics, "flattened", member->name,
		      FLATTENED "--exclude matches %s", member->name);
	return -ECANCELED;
}

static int index_input(struct initramfs *initramfs, const struct cpio_input *input,
		       const struct recipe *recipe, struct error *err)
{
	struct cpio_visitor visitor = { .member = keep_unless_excluded,
					.segment_end = indexer_keep_segment,
					.bootconfig = indexer_keep_bootconfig };
	struct container *container = &initramfs->container;
	struct recipe own = *recipe;
	AUTO(flattener) struct flattener flattener = { .initramfs = initramfs, .recipe = &own };
	int r;

	initramfs->bootconfig = input->size;
	initramfs->is_flattened = container->key.flattens;
	r = initramfs->is_flattened ? 0 : cpio_walk(input, &visitor, &flattener, err);
	if (!initramfs->is_flattened)
		return r;
	error_cleanup(err);
	initramfs->members.count = initramfs->segments.count = 0;
	/* Nothing is cloned from this spool, so it need take no room beside the output. */
	if (recipe->repacks)
		own.spool.folder = NULL;
	visitor.member = begin_member;
	visitor.data = take_data;
	r = storer_init(&flattener.storer, &container->store, initramfs->bytes,
			&container->file.source, &own, err);
	if (r == 0)
		r = cpio_walk(input, &visitor, &flattener, err);
	return r < 0 ? r : storer_finish(&flattener.storer, err);
}

static int index_container(struct container *container, const struct file_image *open,
			   const struct recipe *recipe, struct error *err)
{
	struct initramfs *initramfs = (struct initramfs *)container;
	struct cpio_input input = cpio_input_of_file(&open->source.fd, open->image.size);
	int r;

	pthread_mutex_init(&initramfs->lock, NULL);
	initramfs->bytes = container->whole;
	if (container->format != FORMAT_UKI)
		return index_input(initramfs, &input, recipe, err);
	r = joined_image_of_uki(&open->image, &initramfs->sections, err);
	input = image_as_input(&initramfs->sections.image);
	initramfs->bytes = &initramfs->sections.image;
	if (r == 0)
		r = index_input(initramfs, &input, recipe, err);
	array_each(piece, &initramfs->sections.pieces)
		piece->image = container->whole;
	return r;
}

static const struct container_kind kind = { .size = sizeof(struct initramfs),
					    .read = index_container,
					    .cleanup = initramfs_cleanup };

int initramfs_load(struct loader *loader, struct found *found, struct layer *layer)
{
	struct diagnostics *diagnostics = &loader->stack->diagnostics;
	const char *obstacle;
	int r = loader_need_container(loader, found, layer, &kind);

	if (r < 0)
		return r;
	layer->initramfs = (const struct initramfs *)layer->container;
	obstacle = layer->container->remote ? remote_obstacle(layer->container->remote) : NULL;
	if (obstacle)
		diagnose_warning(diagnostics, "through-mount", "", "%s: read through the mount: %s",
				 layer->label, obstacle);
	if (array_last(&layer->initramfs->segments)->segment.lacks_trailer)
		diagnose_warning(diagnostics, "no-trailer", "", "%s: " NO_TRAILER_WARNING,
				 layer->label);
	return 0;
}

/* The flat form is kept, so a mount makes it once for all of its generations and hosts. */
int layer_flatten(struct layer *layer, const struct recipe *recipe, const char *reason,
		  struct diagnostics *diagnostics, struct error *err)
{
	struct initramfs *initramfs = (struct initramfs *)layer->container;
	struct found found = { .format = initramfs->container.format,
			       .key = initramfs->container.key,
			       .file = initramfs->container.file,
			       .bytes = initramfs->container.whole };
	struct recipe own = *recipe;
	struct rules rules = *recipe->rules;
	int r;
	LOCKED(&initramfs->lock);

	/* The image keeps the owner that it was loaded with, which may be a `layer` line's. */
	rules.owner = found.key.owner;
	own.rules = &rules;
	found.key.flattens = true;
	r = initramfs->flat ? 0 : container_read(&found, &kind, &own, &initramfs->flat, err);
	if (r != 0) {
		container_release(TAKE(initramfs->flat));
		return r;
	}
	layer->initramfs = (const struct initramfs *)initramfs->flat;
	diagnose_note(diagnostics, "flattened", "", "%s: " FLATTENED "%s", layer->label, reason);

	return 0;
}
