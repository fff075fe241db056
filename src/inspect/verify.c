#include "inspect/verify.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "inspect/interpreter.h"

/* Scripts may name scripts, to about this depth. */
#define INTERPRETERS_MAX 5

struct verifier {
	struct unpack unpack;
	struct findings *findings;
	bool reads_data;
	bool passed_packed; /* the kernel's early search ends there */

	/* Of the file whose data is coming. */
	const struct cpio_member *member;
	struct inode *inode;
	uint64_t done;
	uint32_t sum;
};

static int begin_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	struct verifier *verifier = context;

	verifier->passed_packed |= segment->codec != NULL;
	if (segment->flaw)
		findings_add(verifier->findings, "the segment at byte %" PRIu64 " is dropped: %s",
			     segment->offset, segment->flaw);
	return 0;
}

static void check_early(const struct verifier *verifier, const struct cpio_member *member,
			const struct unpack_step *step)
{
	const char *remark = NULL;

	if (verifier->passed_packed && !step->existing)
		remark = "is not found early, since it does not come before all compressed data";
	else if (verifier->passed_packed)
		return;
	else if (step->existing)
		remark = "comes twice, and the kernel loads the first";
	else if (member->header.namesize > strlen(member->name) + 1)
		remark = "has a padded name, which draws a warning at every boot";
	else if (member->header.size == 0 && member->header.nlink > 1)
		remark = "is a hard link without data, and is loaded as empty";
	if (remark)
		verifier->findings->warning("%s %s", member->name, remark);
}

static void report_fault(struct verifier *verifier, const struct cpio_member *member,
			 enum unpack_fault fault)
{
	if (*member->name)
		findings_add(verifier->findings, "%s %s", member->name, unpack_fault_text(fault));
	else
		findings_add(verifier->findings, "the entry at byte %" PRIu64 " %s", member->offset,
			     unpack_fault_text(fault));
}

static int check_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct verifier *verifier = context;
	const struct rootfs *fs = verifier->unpack.fs;
	struct unpack_step step;
	struct dentry *made;

	if (rootfs_is_overwhelmed(fs))
		return error_set(err, -E2BIG, ROOTFS_OVERWHELMED);
	unpack_foresee(&verifier->unpack, member, &step);
	if (step.fault != UNPACK_FINE)
		report_fault(verifier, member, step.fault);
	if (member_is_early(member))
		check_early(verifier, member, &step);
	if (S_ISREG(member->header.mode) && text_starts_with(member->name, "./") &&
	    newc_is_early(member->name + 2))
		verifier->findings->warning("%s is not found early, because of its ./",
					    member->name);
	if (unpack_apply(&verifier->unpack, member, &step, &made) < 0)
		return error_memory(err);
	if (!dentry_is(made, S_IFREG) || (step.first_name && member->header.size == 0))
		return 0;
	verifier->member = member;
	verifier->inode = made->inode;
	verifier->done = verifier->sum = made->inode->digest = 0;
	made->inode->interpreter = NULL;
	return verifier->reads_data || member->header.has_check;
}

static int check_data(void *context, const char *bytes, size_t size, bool last, struct error *err)
{
	struct verifier *verifier = context;
	const struct newc_header *header = &verifier->member->header;
	struct inode *inode = verifier->inode;
	char path[PATH_MAX];

	if (verifier->done == 0 && interpreter_find(bytes, size, path)) {
		inode->interpreter = arena_string(&verifier->unpack.fs->arena, path);
		if (!inode->interpreter)
			return error_memory(err);
	}
	verifier->done += size;
	inode->digest = hash_bytes(bytes, size, inode->digest);
	if (header->has_check)
		verifier->sum = newc_sum(verifier->sum, bytes, size);
	if (last && header->has_check && verifier->sum != header->check)
		findings_add(verifier->findings,
			     "%s has a wrong checksum, and unpacking stops there",
			     verifier->member->name);
	return 0;
}

int verify_unpack(const struct cpio_input *input, bool reads_data, struct rootfs *fs,
		  struct findings *findings, struct error *err)
{
	static const struct cpio_visitor visitor = { .segment_begin = begin_segment,
						     .member = check_member,
						     .data = check_data };
	struct verifier verifier = { .unpack = { .fs = fs },
				     .findings = findings,
				     .reads_data = reads_data };
	int r = cpio_walk(input, &visitor, &verifier, err);

	unpack_cleanup(&verifier.unpack);
	return r;
}

static const struct inode *find_program(struct rootfs *fs, const char *path)
{
	struct dentry *at = &fs->root;

	if (rootfs_follow(fs, &at, path, strlen(path), NULL) < 0 || !dentry_is(at, S_IFREG))
		return NULL;
	return at->inode->node->mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? at->inode : NULL;
}

void verify_init(struct rootfs *fs, struct findings *findings)
{
	const struct inode *program = find_program(fs, "/init");

	if (!program)
		findings->warning("there is no executable /init");
	for (int i = 0; program && program->interpreter && i < INTERPRETERS_MAX; i++) {
		const char *path = program->interpreter;

		program = find_program(fs, path);
		if (!program)
			findings->warning("/init needs the interpreter %s, which is missing or not "
					  "executable",
					  path);
	}
}
