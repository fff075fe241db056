/* The seccomp filter of `vcpio exec`, which hands clone and copy calls to the supervisor. */
#include <linux/filter.h>
#include <linux/fs.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "cli/exec/exec.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5) /* Linux 5.19 */
#endif
#define INSTRUCTIONS_MAX 128

static int add_rules(scmp_filter_ctx filter)
{
	static const uint32_t commands[] = { FICLONE, FICLONERANGE };
	int r = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);

	if (r == 0 && seccomp_arch_native() == SCMP_ARCH_X86_64)
		r = seccomp_arch_add(filter, SCMP_ARCH_X86);
	if (r == 0 && seccomp_arch_native() == SCMP_ARCH_AARCH64)
		r = seccomp_arch_add(filter, SCMP_ARCH_ARM);
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(copy_file_range), 0);
	for (size_t i = 0; r == 0 && i < COUNT_OF(commands); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(ioctl), 1,
				     SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, commands[i]));
	return r;
}

/* Returns the number of instructions. */
static int compile(struct sock_filter program[INSTRUCTIONS_MAX])
{
	AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
	size_t size = INSTRUCTIONS_MAX * sizeof(*program);
	scmp_filter_ctx filter;
	int r;

	if (fd < 0)
		return negative_errno();
	filter = seccomp_init(SCMP_ACT_ALLOW);
	if (!filter)
		return -ENOMEM;
	r = add_rules(filter);
	if (r == 0)
		r = seccomp_export_bpf(filter, fd);
	seccomp_release(filter);
	if (r == 0)
		r = io_read_up_to(fd, program, &size, 0);
	return r < 0 ? r : (int)(size / sizeof(*program));
}

/*
 * Loaded here because libseccomp 2.5 cannot ask for a killable wait, without which a signal would
 * take the caller out of a call that is still being served. This is no sandbox, so it should not
 * cost the command its speculation.
 */
static int load(const struct sock_fprog *program)
{
	const unsigned long flags =
		SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
	long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			  flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, program);

	if (fd < 0 && errno == EINVAL)
		fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
	return checked((int)fd);
}

int filter_install(void)
{
	struct sock_filter instructions[INSTRUCTIONS_MAX];
	int r = compile(instructions);
	struct sock_fprog program = { .len = r, .filter = instructions };

	if (r < 0)
		return r;
	/* Root needs no no_new_privs, and is spared it. */
	r = load(&program);
	if (r == -EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		r = load(&program);
	return r;
}

bool filter_is_ours(void)
{
	return TEMP_FAILURE_RETRY(ioctl(-1, FICLONE, FILTER_GREETING)) == FILTER_GREETING;
}

enum call_kind filter_call_kind(const struct seccomp_data *call)
{
	if (call->nr != seccomp_syscall_resolve_name_arch(call->arch, "ioctl"))
		return CALL_COPY_FILE_RANGE;
	if ((uint32_t)call->args[1] != FICLONE)
		return CALL_CLONE_RANGE;
	return (int)call->args[0] == -1 && (int)call->args[2] == FILTER_GREETING ? CALL_GREETING
										 : CALL_CLONE;
}
