#include "client/caller.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/proc.h"

void caller_cleanup(struct caller *caller)
{
	fd_cleanup(&caller->pidfd);
	fd_cleanup(&caller->memory);
}

bool caller_is_waiting(const struct caller *caller)
{
	return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call.id) == 0;
}

/* A call names its thread, and a pidfd is for the process, if the two share their descriptors. */
static int open_process(const struct caller *caller)
{
	int fd = (int)syscall(SYS_pidfd_open, caller->call.pid, 0);
	AUTO_FREE char *group = NULL;
	long process;

	if (fd >= 0)
		return fd;
	group = proc_status_field((pid_t)caller->call.pid, "Tgid");
	if (!group)
		return -ESRCH;
	process = strtol(group, NULL, 10);
	if (syscall(SYS_kcmp, process, caller->call.pid, KCMP_FILES, 0, 0) > 0)
		return -EBADF;
	return checked((int)syscall(SYS_pidfd_open, process, 0));
}

int caller_fetch_fd(struct caller *caller, uint64_t number)
{
	if (caller->pidfd < 0)
		caller->pidfd = open_process(caller);
	if (caller->pidfd < 0 || !caller_is_waiting(caller))
		return -ESRCH;
	return checked((int)syscall(SYS_pidfd_getfd, caller->pidfd, (int)number, 0));
}

static int open_memory(struct caller *caller)
{
	if (caller->memory < 0)
		caller->memory =
			open(proc_path((pid_t)caller->call.pid, "mem").text, O_RDWR | O_CLOEXEC);
	return caller->memory >= 0 && caller_is_waiting(caller) ? 0 : -ESRCH;
}

int caller_read(struct caller *caller, uint64_t address, void *buffer, size_t size)
{
	int r = open_memory(caller);

	return r < 0 ? r : io_read_at(caller->memory, buffer, size, address);
}

int caller_write(struct caller *caller, uint64_t address, const void *buffer, size_t size)
{
	int r = open_memory(caller);

	return r < 0 ? r : io_write_at(caller->memory, buffer, size, address);
}

static bool respond(const struct caller *caller, struct seccomp_notif_resp response)
{
	response.id = caller->call.id;
	return TEMP_FAILURE_RETRY(ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_SEND, &response)) ==
	       0;
}

bool caller_answer(const struct caller *caller, int64_t result)
{
	return respond(caller, (struct seccomp_notif_resp){ .val = MAX(result, 0),
							    .error = MIN(result, 0) });
}

void caller_let_through(const struct caller *caller)
{
	respond(caller, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}
