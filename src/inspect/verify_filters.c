/* Each branch filter of xz is an option of the kernel, and Debian's has only its own machine's. */
#include <elf.h>

#include "cpio/codec/xz_headers.h"
#include "inspect/verify.h"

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
