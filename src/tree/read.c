#include "tree/read.h"

#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "check/unpacked_system.h"
#include "plan/warnings.h"
#include "tree/unpack.h"

/* Early files without folders take no room in the root, so they need a bound of their own. */
#define EARLY_SIZE_MAX (1536 * MIB)

struct verifier {
	struct unpack unpack;
	struct unpacked *unpacked;
	struct findings *findings;
	bool takes_digests;
	bool met_checksums;

	/* Of the file whose data is coming. */
	const struct cpio_member *member;
	struct content *content;         /* NULL if it is not unpacked */
	struct loaded_file *loaded_file; /* NULL if it is not loaded early */
	uint64_t digest;
	uint32_t sum;
	bool is_gathered;
	byte_array gathered;
};

void unpacked_init(struct unpacked *unpacked)
{
	*unpacked = (struct unpacked){ 0 };
	rootfs_init(&unpacked->fs);
}

void unpacked_cleanup(struct unpacked *unpacked)
{
	rootfs_cleanup(&unpacked->fs);
	table_cleanup(&unpacked->contents);
	early_files_cleanup(&unpacked->early);
}

struct content *unpacked_content(const struct unpacked *unpacked, const struct inode *file)
{
	return table_find(&unpacked->contents, (uintptr_t)file, NULL, NULL);
}

const struct inode *unpacked_find_file(struct unpacked *unpacked, const char *path)
{
	struct dentry *at = &unpacked->fs.root;

	if (rootfs_follow(&unpacked->fs, &at, path, strlen(path), NULL) < 0)
		return NULL;
	return dentry_is(at, S_IFREG) ? at->inode : NULL;
}

/* NULL without memory. */
static struct content *renew_content(struct unpacked *unpacked, const struct inode *file,
				     uint64_t offset)
{
	struct content *content = table_find(&unpacked->contents, (uintptr_t)file, NULL, NULL);

	if (!content) {
		content = arena_new(&unpacked->fs.arena, struct content);
		if (!content || table_add(&unpacked->contents, (uintptr_t)file, content) < 0)
			return NULL;
	}
	*content = (struct content){ .offset = offset };
	return content;
}

static int begin_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	((struct verifier *)context)->unpacked->early.is_over |= segment->codec != NULL;
	return 0;
}

static int check_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	struct verifier *verifier = context;

	verifier->unpacked->branch_filters |= segment->branch_filters;
	lsinitramfs_add_segment(&verifier->unpacked->lsinitramfs, segment);
	if (segment->is_empty && segment->index == 0)
		findings_fail(verifier->findings, "",
			      "unpacking stops at the first segment, since that %s stream holds no "
			      "archive; leave it out",
			      segment->codec->name);
	else if (segment->flaw)
		findings_fail(verifier->findings, "",
			      "unpacking stops at the segment at byte %" PRIu64
			      ": %s; recompress it",
			      segment->offset, segment->flaw);
	return 0;
}

static int note_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err)
{
	lsinitramfs_add_bootconfig(&((struct verifier *)context)->unpacked->lsinitramfs);
	return 0;
}

static void check_fault(struct verifier *verifier, const struct cpio_member *member,
			const struct unpack_step *step)
{
	enum unpack_fault fault = step->fault;

	if (fault == UNPACK_FINE ||
	    (fault == UNPACK_NO_PARENT && early_reaches(&verifier->unpacked->early, member)))
		return;
	/* A kernel may have been given another archive of its own. */
	if (fault == UNPACK_OVER_BUILTIN ||
	    (fault == UNPACK_KEEPS_DEVICE && is_builtin(step->existing)))
		findings_warn(verifier->findings, member->name, "%s %s", member->name,
			      unpack_fault_text(fault));
	else if (*member->name)
		findings_fail(verifier->findings, member->name, "%s %s", member->name,
			      unpack_fault_text(fault));
	else
		findings_fail(verifier->findings, "", "the entry at byte %" PRIu64 " %s",
			      member->offset, unpack_fault_text(fault));
}

/* What only some kernels fail on is a warning. */
static void check_portability(struct verifier *verifier, const struct cpio_member *member)
{
	const struct newc_header *header = &member->header;

	if (header->has_check && !verifier->met_checksums)
		findings_warn(
			verifier->findings, "",
			"the image has checksums (format 070702), which Linux 5.10 panics on; "
			"pack it as newc, without --crc");
	verifier->met_checksums |= header->has_check;
	if (S_ISREG(header->mode) && header->size > NEWC_PORTABLE_FILE_MAX)
		findings_warn(verifier->findings, member->name,
			      "%s is 2 GiB or larger, and Linux 6.1 stops unpacking there",
			      member->name);
}

/* The kernel sums what it writes for each name, which for this one is nothing. */
static void check_link(struct verifier *verifier, const struct cpio_member *member)
{
	if (member->header.has_check && member->header.check != 0)
		findings_fail(verifier->findings, member->name,
			      "%s is a hard link with a checksum but no data, and unpacking stops "
			      "there; pack it as newc",
			      member->name);
}

/* Compressed data goes by in any case, and /init cannot be fetched from it later. */
static bool needs_data(const struct verifier *verifier, const struct cpio_member *member)
{
	if (verifier->content && (member->packed || member->header.has_check))
		return true;
	return verifier->takes_digests && (verifier->content || verifier->loaded_file);
}

static int check_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct verifier *verifier = context;
	struct unpacked *unpacked = verifier->unpacked;
	struct unpack_step step;
	struct dentry *made;

	if (rootfs_is_overwhelmed(&unpacked->fs) || unpacked->early.arena.size > EARLY_SIZE_MAX)
		return error_set(err, -E2BIG, ROOTFS_OVERWHELMED);
	unpack_foresee(&verifier->unpack, member, &step);
	check_fault(verifier, member, &step);
	check_portability(verifier, member);
	lsinitramfs_add_member(&unpacked->lsinitramfs, member);
	if (early_add(&unpacked->early, member, &step, &verifier->loaded_file, verifier->findings) <
		    0 ||
	    unpack_apply(&verifier->unpack, member, &step, &made) < 0)
		return error_memory(err);
	unpacked->has_explicit_root |= made == &unpacked->fs.root && !member_is_filler(member);
	verifier->member = member;
	verifier->content = NULL;
	verifier->digest = verifier->sum = 0;
	if (dentry_is(made, S_IFREG) && step.first_name && member->header.size == 0) {
		check_link(verifier, member);
	} else if (dentry_is(made, S_IFREG)) {
		verifier->content = renew_content(unpacked, made->inode, member->data_offset);
		if (!verifier->content)
			return error_memory(err);
	}
	return needs_data(verifier, member);
}

static int examine(struct verifier *verifier, const char *bytes, size_t size, struct error *err)
{
	struct content *content = verifier->content;
	struct program *program = &content->program;
	struct arena *arena = &verifier->unpacked->fs.arena;
	char path[PATH_MAX];

	content->is_examined = true;
	if (verify_wants_text(verifier->member->name) &&
	    !(content->text = arena_copy(arena, bytes, size)))
		return error_memory(err);
	*program = program_examine(bytes, size, verifier->member->header.size, path);
	verifier->is_gathered = unpacked_system_wants(verifier->member, content);
	verifier->gathered.count = 0;
	return program_keep(program, arena) < 0 ? error_memory(err) : 0;
}

static int gather(struct verifier *verifier, const char *bytes, size_t size, bool last,
		  struct error *err)
{
	int r = verifier->content->is_examined ? 0 : examine(verifier, bytes, size, err);

	if (r < 0 || !verifier->is_gathered)
		return r;
	if (bytes_append(&verifier->gathered, bytes, size) < 0)
		return error_memory(err);
	return last ? unpacked_system_keep(verifier->unpacked, verifier->content,
					   &verifier->gathered, err)
		    : 0;
}

static int check_data(void *context, const char *bytes, size_t size, bool last, struct error *err)
{
	struct verifier *verifier = context;
	const struct cpio_member *member = verifier->member;
	struct content *content = verifier->content;

	if (verifier->takes_digests)
		verifier->digest = hash_bytes(bytes, size, verifier->digest);
	if (verifier->loaded_file)
		verifier->loaded_file->digest = verifier->digest;
	if (!content)
		return 0;
	content->digest = verifier->digest;
	if (member->header.has_check)
		verifier->sum = newc_sum(verifier->sum, bytes, size);
	if (last && member->header.has_check && verifier->sum != member->header.check)
		findings_fail(verifier->findings, member->name,
			      "%s has a wrong checksum, and unpacking stops there", member->name);
	return gather(verifier, bytes, size, last, err);
}

int verify_unpack(const struct cpio_input *input, bool takes_digests, struct unpacked *unpacked,
		  struct findings *findings, struct error *err)
{
	static const struct cpio_visitor visitor = { .segment_begin = begin_segment,
						     .member = check_member,
						     .data = check_data,
						     .segment_end = check_segment,
						     .bootconfig = note_bootconfig };
	struct verifier verifier = { .unpack = { .fs = &unpacked->fs },
				     .unpacked = unpacked,
				     .findings = findings,
				     .takes_digests = takes_digests };
	int r = builtin_unpack(&unpacked->fs) < 0 ? error_memory(err)
						  : cpio_walk(input, &visitor, &verifier, err);

	unpack_cleanup(&verifier.unpack);
	free(verifier.gathered.items);
	if (r == 0 && is_builtin(&unpacked->fs.root))
		findings_warn(findings, ".",
			      "there is no entry for the root, so / is world-writable (1777) after "
			      "boot; vcpio write adds one");
	return r;
}

void verify_sources(const struct plan *plan, struct findings *findings)
{
	char name[NEWC_NAMESIZE_MAX];

	array_each(remark, &plan->stack->remarks.texts)
		findings_warn(findings, "", "%s", *remark);
	array_each(entry, &plan->entries)
		if (entry_oddity(entry))
			findings_warn(findings, entry_name(entry, name), "%s%s", name,
				      entry_oddity(entry));
}
