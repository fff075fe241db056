#include "check/check.h"

#include <elf.h>
#include <inttypes.h>

#include "base/text.h"
#include "format/codec/xz_headers.h"
#include "tree/read.h"

static void check_fault(struct check *check, const struct cpio_member *member,
			const struct unpack_step *step)
{
	enum unpack_fault fault = step->fault;
	/* A kernel may have been built with another archive than the usual one. */
	bool is_about_builtin = fault == UNPACK_OVER_BUILTIN ||
				(fault == UNPACK_KEEPS_DEVICE && is_builtin(step->existing));

	if (fault == UNPACK_FINE ||
	    (fault == UNPACK_NO_PARENT && tree_loads_early(check->tree, member)))
		return;
	if (*member->name)
		diagnose(check->diagnostics, is_about_builtin ? SEVERITY_WARNING : SEVERITY_ERROR,
			 "entry-fault", member->name, "%s %s", member->name,
			 unpack_fault_text(fault));
	else
		diagnose_error(check->diagnostics, "entry-fault", "",
			       "the entry at byte %" PRIu64 " %s", member->offset,
			       unpack_fault_text(fault));
}

static void check_checksum_format(struct check *check, const struct cpio_member *member,
				  const struct unpack_step *step)
{
	if (member->header.has_check && !check->has_checksums)
		diagnose_warning(
			check->diagnostics, "has-checksums", "",
			"the image has checksums (format 070702), which Linux 5.10 panics on; "
			"pack it as newc, without --crc");
	check->has_checksums |= member->header.has_check;
}

static void check_file_size(struct check *check, const struct cpio_member *member,
			    const struct unpack_step *step)
{
	if (!S_ISREG(member->header.mode) || member->header.size <= NEWC_PORTABLE_FILE_MAX)
		return;
	check->has_large_file = true;
	diagnose_warning(check->diagnostics, "large-file", member->name,
			 "%s is 2 GiB or larger, and Linux 6.1 stops unpacking there",
			 member->name);
}

/* The kernel sums the data that comes with each name, and a further hard link may bring none. */
static void check_link_checksum(struct check *check, const struct cpio_member *member,
				const struct unpack_step *step)
{
	if (!unpack_drops(step->fault) && unpack_only_links(member, step) &&
	    member->header.has_check && member->header.check != 0)
		diagnose_error(check->diagnostics, "wrong-checksum", member->name,
			       "%s is a hard link with a checksum but no data, and unpacking stops "
			       "there; pack it as newc",
			       member->name);
}

/* Why a member is not loaded early as was meant, or NULL. */
static const char *early_problem(const struct tree *tree, const struct cpio_member *member,
				 const struct unpack_step *step)
{
	bool is_repeat;

	if (S_ISREG(member->header.mode) && text_starts_with(member->name, "./") &&
	    newc_is_early(member->name + 2))
		return "is not found early, because of its ./";
	if (!member_is_early(member))
		return NULL;
	is_repeat = tree_find_early(tree, member->name);
	if (!tree_loads_early(tree, member))
		return is_repeat || step->existing ? NULL
						   : "is not found early, since it does not come "
						     "before all compressed data";
	if (is_repeat)
		return newc_is_acpi_table(member->name)
			       ? "comes twice, and the kernel loads both"
			       : "comes twice, and the kernel loads the first";
	if (member->header.namesize > strlen(member->name) + 1)
		return "has a padded name, which draws a warning at every boot";
	if (member->header.size == 0 && member->header.nlink > 1)
		return "is a hard link without data, and is loaded as empty";
	return NULL;
}

static void check_early_file(struct check *check, const struct cpio_member *member,
			     const struct unpack_step *step)
{
	const char *problem = early_problem(check->tree, member, step);

	if (problem)
		diagnose_warning(check->diagnostics, "not-loaded-early", member->name, "%s %s",
				 member->name, problem);
}

/* These rules are applied to each member, just before the kernel unpacks it. */
static void (*const member_rules[])(struct check *, const struct cpio_member *,
				    const struct unpack_step *) = {
	check_fault, check_checksum_format, check_file_size, check_early_file, check_link_checksum,
};

static void see_member(void *context, const struct cpio_member *member,
		       const struct unpack_step *step)
{
	struct check *check = context;

	for (size_t i = 0; i < COUNT_OF(member_rules); i++)
		member_rules[i](check, member, step);
	lsinitramfs_add_member(&check->lsinitramfs, member);
}

static void see_wrong_checksum(void *context, const struct cpio_member *member)
{
	diagnose_error(((struct check *)context)->diagnostics, "wrong-checksum", member->name,
		       "%s has a wrong checksum, and unpacking stops there", member->name);
}

static void see_segment(void *context, const struct cpio_segment *segment)
{
	struct check *check = context;

	check->branch_filters |= segment->branch_filters;
	check->lacks_trailer = segment->lacks_trailer;
	lsinitramfs_add_segment(&check->lsinitramfs, segment);
	if (segment->is_empty && segment->index == 0)
		diagnose_error(
			check->diagnostics, "bad-segment", "",
			"unpacking stops at the first segment, since that %s stream holds no "
			"archive; leave it out",
			segment->codec->name);
	else if (segment->flaw)
		diagnose_error(check->diagnostics, "bad-segment", "",
			       "unpacking stops at the segment at byte %" PRIu64
			       ": %s; recompress it",
			       segment->offset, segment->flaw);
}

static int check_root(struct check *check, struct error *err)
{
	if (is_builtin(&check->tree->fs.root))
		diagnose_warning(
			check->diagnostics, "no-root", ".",
			"there is no entry for the root, so / is world-writable (1777) after "
			"boot; vcpio write adds one");
	return 0;
}

static int check_trailer(struct check *check, struct error *err)
{
	if (check->lacks_trailer)
		diagnose_warning(check->diagnostics, "no-trailer", "",
				 "the image " NO_TRAILER_WARNING);
	return 0;
}

static int check_console(struct check *check, struct error *err)
{
	if (rootfs_find_file(&check->tree->fs, CONSOLE_NAME))
		diagnose_warning(check->diagnostics, "no-console", CONSOLE_NAME,
				 "/" CONSOLE_NAME " is a regular file, so the guest has no output; "
				 "leave it out with --exclude " CONSOLE_NAME);
	return 0;
}

/* Each branch filter of xz is an option of the kernel, and Debian's has only its own machine's. */
static const struct filter {
	enum xz_branch_filter id;
	const char *name; /* of xz's option */
	uint16_t machines[3];
	bool is_recent;
} filters[] = {
	{ .id = XZ_X86, .name = "x86", .machines = { EM_386, EM_X86_64 } },
	{ .id = XZ_POWERPC, .name = "powerpc", .machines = { EM_PPC, EM_PPC64 } },
	{ .id = XZ_IA64, .name = "ia64", .machines = { EM_IA_64 } },
	{ .id = XZ_ARM, .name = "arm", .machines = { EM_ARM } },
	{ .id = XZ_ARMTHUMB, .name = "armthumb", .machines = { EM_ARM } },
	{ .id = XZ_SPARC, .name = "sparc", .machines = { EM_SPARC, EM_SPARC32PLUS, EM_SPARCV9 } },
	{ .id = XZ_ARM64, .name = "arm64", .machines = { EM_AARCH64 }, .is_recent = true },
	{ .id = XZ_RISCV, .name = "riscv", .machines = { EM_RISCV }, .is_recent = true },
};

static int check_branch_filters(struct check *check, struct error *err)
{
	for (const struct filter *filter = filters; filter < filters + COUNT_OF(filters);
	     filter++) {
		bool serves = false;

		for (size_t i = 0; i < COUNT_OF(filter->machines); i++)
			serves |= filter->machines[i] == check->machine;
		if (!(check->branch_filters & 1U << filter->id))
			continue;
		if (check->machine != EM_NONE && !serves)
			diagnose_error(
				check->diagnostics, "xz-filter", "",
				"unpacking stops at xz's --%s filter, which is for another machine "
				"than /init is; recompress without it",
				filter->name);
		else if (filter->is_recent)
			diagnose_warning(check->diagnostics, "xz-filter", "",
					 "Linux 6.1 stops unpacking at xz's --%s filter; "
					 "recompress without it",
					 filter->name);
		else if (check->machine == EM_NONE)
			diagnose_warning(
				check->diagnostics, "xz-filter", "",
				"a kernel for another machine stops unpacking at xz's --%s filter, "
				"and no /init tells which machine this is for",
				filter->name);
	}
	return 0;
}

/* The rules for the finished tree. /init tells the machine, to the rules that come after it. */
static int (*const tree_rules[])(struct check *, struct error *) = {
	check_trailer,        check_root,    check_console,  check_init,
	check_branch_filters, check_scripts, check_programs, check_modules,
};

int check_image(struct check *check, const struct cpio_input *input, struct error *err)
{
	struct read_observer observer = { .member = see_member,
					  .wrong_checksum = see_wrong_checksum,
					  .segment = see_segment,
					  .context = check };
	int r;

	check->tree = tree_new();
	if (!check->tree)
		return error_memory(err);
	check->tree->reading.examines_modules = check->checks_all;
	r = tree_read(check->tree, input, check->takes_digests, &observer, err);
	check->lsinitramfs.has_bootconfig = check->tree->reading.has_bootconfig;
	for (size_t i = 0; r == 0 && i < COUNT_OF(tree_rules); i++)
		r = tree_rules[i](check, err);
	return r;
}

void check_cleanup(struct check *check)
{
	tree_free(check->tree);
}
