/*
 * deny WHAT[,WHAT...] COMMAND...: runs COMMAND with io_uring, clones, newer calls or those of a
 * supervisor forbidden, or with the one seccomp listener that a process may have already taken.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <seccomp.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SYS_GETXATTRAT 464
#define SUPERVISOR_POLLS 3 /* descriptors */

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0);

	if (argc < 3)
		errx(2, "expected WHAT COMMAND...");
	if (strstr(argv[1], "io_uring"))
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0);
	if (strstr(argv[1], "clones"))
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(ioctl), 1,
				      SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, FICLONERANGE));
	if (strstr(argv[1], "newer")) {
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0);
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_GETXATTRAT, 0);
	}
	if (strstr(argv[1], "getfd"))
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(pidfd_getfd), 0);
	if (strstr(argv[1], "poll")) {
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(poll), 1,
				      SCMP_A1(SCMP_CMP_EQ, SUPERVISOR_POLLS));
		r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ppoll), 1,
				      SCMP_A1(SCMP_CMP_EQ, SUPERVISOR_POLLS));
	}
	if (strstr(argv[1], "notices"))
		r |= seccomp_rule_add(
			filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
			SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, SECCOMP_IOCTL_NOTIF_RECV));
	if (strstr(argv[1], "listener"))
		r |= seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(acct), 0);
	if (r != 0 || seccomp_load(filter) != 0)
		errx(1, "cannot load the filter");
	if (strstr(argv[1], "listener") && fcntl(seccomp_notify_fd(filter), F_SETFD, 0) < 0)
		err(1, "cannot keep the listener");
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
