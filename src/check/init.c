/* Whether /init, or another program, is going to start. */
#include <elf.h>

#include "check/unpacked_system.h"
#include "deps/start.h"
#include "format/codec/xz_headers.h"
#include "tree/read.h"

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

static bool serves(const struct filter *filter, unsigned machine)
{
	for (size_t i = 0; i < COUNT_OF(filter->machines); i++)
		if (filter->machines[i] == machine)
			return true;
	return false;
}

static void check_filter(const struct filter *filter, unsigned machine, struct findings *findings)
{
	if (machine != EM_NONE && !serves(filter, machine))
		findings_fail(findings, "",
			      "unpacking stops at xz's --%s filter, which is for another machine "
			      "than /init is; recompress without it",
			      filter->name);
	else if (filter->is_recent)
		findings_warn(
			findings, "",
			"Linux 6.1 stops unpacking at xz's --%s filter; recompress without it",
			filter->name);
	else if (machine == EM_NONE)
		findings_warn(findings, "",
			      "a kernel for another machine stops unpacking at xz's --%s filter, "
			      "and no /init tells which machine this is for",
			      filter->name);
}

void verify_filters(unsigned branch_filters, unsigned machine, struct findings *findings)
{
	for (size_t i = 0; i < COUNT_OF(filters); i++)
		if (branch_filters & 1U << filters[i].id)
			check_filter(&filters[i], machine, findings);
}

int unpacked_examine(const struct cpio_input *input, const struct unpacked *unpacked,
		     const struct inode *file, struct program *program, char interpreter[PATH_MAX],
		     struct error *err)
{
	const struct content *content = unpacked_content(unpacked, file);
	size_t size = MIN(file->node->size, CPIO_PIECE);
	AUTO_FREE char *bytes = NULL;
	int r;

	*program = content->program;
	if (content->is_examined)
		return 0;
	bytes = malloc(CPIO_PIECE);
	if (!bytes)
		return error_memory(err);
	r = size > 0 ? input->read(input->context, bytes, size, content->offset, err) : 0;
	if (r == 0)
		*program = program_examine(bytes, size, file->node->size, interpreter);
	return r;
}

/* Returns 1 if it has warned. */
static int check_start(const struct cpio_input *input, struct unpacked *unpacked,
		       struct start *start, const char *path, struct findings *findings,
		       struct error *err)
{
	AUTO(unpacked_system)
	struct unpacked_system system =
		unpacked_system_of(input, unpacked, !start->skips_libraries, err);
	int r;

	start->system = &system.system;
	r = start_program(start, path, path);
	start->system = NULL;
	if (r != -EUNMET)
		return r;
	findings_warn(findings, path + 1, "%s", error_message(err));
	error_cleanup(err);
	return 1;
}

int verify_init(const struct cpio_input *input, struct unpacked *unpacked,
		struct findings *findings, struct error *err)
{
	const struct inode *file = unpacked_find_file(unpacked, "/init");
	struct start start = { 0 };

	if (file && mode_is_executable(file->node->mode)) {
		int r = check_start(input, unpacked, &start, "/init", findings, err);

		if (r < 0)
			return r;
		unpacked->init = r > 0 ? INIT_FAULTY : INIT_SOUND;
	} else {
		findings_warn(findings, "init", "there is no executable /init");
	}
	if (start.linker.binary && unpacked->lacks_libelf)
		findings_warn(findings, "init",
			      "the libraries of /init are not checked; install libelf.so.1");
	verify_filters(unpacked->branch_filters, start.machine, findings);
	return 0;
}

/* A script may have set $LD_LIBRARY_PATH by then. */
int verify_command(const struct cpio_input *input, struct unpacked *unpacked, const char *path,
		   struct findings *findings, struct error *err)
{
	struct start start = { .is_run_by_shell = true, .skips_libraries = true };
	int r = check_start(input, unpacked, &start, path, findings, err);

	return MIN(r, 0);
}
