#include "cli/exec/caller.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/proc.h"
#include "base/rights.h"
#include "base/text.h"

void caller_cleanup(struct caller *caller)
{
	fd_cleanup(&caller->pidfd);
	fd_cleanup(&caller->memory);
}

bool caller_is_waiting(const struct caller *caller)
{
	return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call.id) == 0;
}

/* A negative errno, if it cannot be found, names nothing in /proc either. */
pid_t caller_proc_id(struct caller *caller)
{
	if (caller->proc_id == 0)
		caller->proc_id = proc_id_of((pid_t)caller->call.pid);
	return caller->proc_id;
}

/* A call names its thread, and a pidfd is for the process, if the two share their descriptors. */
static int open_process(struct caller *caller)
{
	int fd = (int)syscall(SYS_pidfd_open, caller->call.pid, 0);
	AUTO_FREE char *group = NULL;
	long process;

	if (fd >= 0)
		return fd;
	group = proc_status_field(caller_proc_id(caller), "Tgid");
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
			open(proc_path(caller_proc_id(caller), "mem").text, O_RDWR | O_CLOEXEC);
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

/* prlimit() would take a capability to ask about another user's process. */
bool caller_has_size_limit(struct caller *caller)
{
	AUTO_FREE char *limits = proc_file_value(caller_proc_id(caller), "limits", "Max file size");

	return !limits || !text_starts_with(limits, "unlimited");
}

int caller_run_as(struct caller *caller, int (*run)(void *), void *context)
{
	AUTO(rights) struct rights ours = { 0 }, theirs = { 0 };
	int r = rights_read(PROC_SELF, &ours);

	if (r == 0)
		r = rights_read(caller_proc_id(caller), &theirs);
	if (r < 0)
		return r;
	if (!caller_is_waiting(caller))
		return -ESRCH;
	if (rights_equal(&ours, &theirs))
		return run(context);
	/* Paths are opened from our root, which would lead a jailed caller out of its own. */
	if (!proc_shares(caller_proc_id(caller), "root"))
		return -EXDEV;
	return rights_run(&theirs, run, context);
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
