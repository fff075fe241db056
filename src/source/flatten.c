/* Indexing an initramfs whose members are going to be written anew, like the files of any source.
 */
#include <string.h>

#include "base/hash.h"
#include "base/table.h"
#include "source/indexer.h"

#define NO_MEMBER SIZE_MAX

/* The names of one file. Its data may come with one that is excluded, and must then go to another.
 */
struct link_group {
	struct newc_link_key key;
	size_t kept; /* the last of them that is in the index */
	uint64_t offset;
	uint32_t size; /* of data that waits for such a name */
};

struct flattener {
	struct initramfs *initramfs; /* first, for the indexer */
	const struct rules *rules;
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

	if (r < 0 || flattener->rules->excludes.count == 0 ||
	    !is_linked_file(&flattener->member.header))
		return r;
	return pass_data_on(flattener, err);
}

/* What an earlier run has added for the sake of its layout. A guard is overridden in any case. */
static bool is_padding(const struct cpio_member *member)
{
	return (member_is_filler(member) && strcmp(member->name, ".") == 0) ||
	       (S_ISDIR(member->header.mode) && strcmp(member->name, PAD_FOLDER) == 0);
}

/* A guard may stand before a folder, and then has to go with it. */
static bool is_excluded(const struct rules *rules, const struct cpio_member *member)
{
	mode_t mode = member->header.mode;
	char name[NEWC_NAMESIZE_MAX];

	if (rules->excludes.count == 0 || member_is_trailer(member))
		return false;
	path_tidy(member->name, name);
	return rules_exclude_whole(rules, name,
				   S_ISDIR(mode) || mode == S_IFIFO || mode == S_IFSOCK);
}

static void apply_rules(const struct rules *rules, struct newc_header *header)
{
	struct node node = { .uid = header->uid, .gid = header->gid };

	node_adopt(&node, header->mtime, rules);
	header->uid = node.uid;
	header->gid = node.gid;
	header->mtime = node.mtime;
}

static int begin_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct flattener *flattener = context;
	const struct newc_header *header = &member->header;
	bool has_data = S_ISREG(header->mode) && header->size > 0;
	int r;

	if (is_padding(member))
		return 0;
	if (member_is_trailer(member))
		forget_groups(flattener);
	flattener->member = *member;
	flattener->member.packed = false;
	apply_rules(flattener->rules, &flattener->member.header);
	flattener->is_excluded = is_excluded(flattener->rules, member);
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

int flatten_index(struct initramfs *initramfs, const struct cpio_input *input,
		  const struct rules *rules, struct error *err)
{
	static const struct cpio_visitor visitor = {
		.member = begin_member,
		.data = take_data,
		.segment_end = indexer_keep_segment,
		.bootconfig = indexer_keep_bootconfig,
	};
	struct container *container = &initramfs->container;
	AUTO(flattener) struct flattener flattener = { .initramfs = initramfs, .rules = rules };
	int r = storer_init(&flattener.storer, &container->store, initramfs->bytes,
			    &container->file.source, rules, err);

	if (r == 0)
		r = cpio_walk(input, &visitor, &flattener, err);
	return r < 0 ? r : storer_finish(&flattener.storer, err);
}
