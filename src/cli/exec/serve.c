/* Serving one filtered call with the copy engine, on behalf of the process that waits in it. */
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/proc.h"
#include "base/rights.h"
#include "base/text.h"
#include "base/threads.h"
#include "cli/exec/exec.h"
#include "copy/copy.h"
#include "copy/survey.h"
#include "image/remote.h"

/* One end of a copy. */
struct end {
	int fd;
	int64_t offset;
	uint64_t pointer; /* to the offset in the caller's memory, or 0 if it is the file's own */
};

/* The process that waits in a filtered call, and the copy that it asks for. */
struct caller {
	int listener;
	struct seccomp_notif call;
	int pidfd, memory; /* -1 until they are needed */
	pid_t proc_id;     /* what /proc calls it; 0 until that is needed */

	struct remote *remote;
	struct end from, to;
	struct file_clone_range range; /* of a clone */
	uint64_t size;
	int64_t deadline;
};

/* Only while the caller still waits does its process id mean what we take it to. */
static bool caller_is_waiting(const struct caller *caller)
{
	return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call.id) == 0;
}

/* What /proc calls the caller; or a negative errno, which names nothing there. */
static pid_t caller_proc_id(struct caller *caller)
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

/* Returns our own descriptor for one of the caller's open files. */
static int caller_fetch_fd(struct caller *caller, uint64_t number)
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

static int caller_read(struct caller *caller, uint64_t address, void *buffer, size_t size)
{
	int r = open_memory(caller);

	return r < 0 ? r : io_read_at(caller->memory, buffer, size, address);
}

/* True as well if that cannot be told. prlimit() would take a capability for another user. */
static bool caller_has_size_limit(struct caller *caller)
{
	AUTO_FREE char *limits = proc_file_value(caller_proc_id(caller), "limits", "Max file size");

	return !limits || !text_starts_with(limits, "unlimited");
}

/*
 * Returns run(caller), called with no more rights than the caller has; or a negative errno,
 * without the call. Those rights may not reach the caller itself, so fetch and read first.
 */
static int caller_run_as(struct caller *caller, int (*run)(void *))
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
		return run(caller);
	/* Paths are opened from our root, which would lead a jailed caller out of its own. */
	if (!proc_shares(caller_proc_id(caller), "root"))
		return -EXDEV;
	return rights_run(&theirs, run, caller);
}

/* Each call gets exactly one response. Returns whether the caller has had it. */
static bool respond(const struct caller *caller, struct seccomp_notif_resp response)
{
	response.id = caller->call.id;
	return TEMP_FAILURE_RETRY(ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_SEND, &response)) ==
	       0;
}

static bool caller_answer(const struct caller *caller, int64_t result)
{
	return respond(caller, (struct seccomp_notif_resp){ .val = MAX(result, 0),
							    .error = MIN(result, 0) });
}

static void caller_let_through(const struct caller *caller)
{
	respond(caller, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

static bool may_be_on_fuse(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) < 0 || fs.f_type == FUSE_SUPER_MAGIC;
}

/* The kernel has its own answer for any other destination, and the mount has one for out/. */
static bool is_plain_destination(int fd)
{
	int flags = fcntl(fd, F_GETFL);
	struct stat st;

	return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY && !(flags & (O_APPEND | O_DIRECT)) &&
	       fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && !may_be_on_fuse(fd);
}

/* Only the kernel can hold the caller to its limit on the size of files. */
static bool fetch_files(struct caller *caller, uint64_t from, uint64_t to)
{
	caller->from.fd = caller_fetch_fd(caller, from);
	if (caller->from.fd < 0 || !may_be_on_fuse(caller->from.fd))
		return false;
	caller->to.fd = caller_fetch_fd(caller, to);
	return caller->to.fd >= 0 && is_plain_destination(caller->to.fd) &&
	       !caller_has_size_limit(caller);
}

static int adopt_archive(struct caller *caller)
{
	AUTO(error) struct error err = { 0 };
	int r = remote_adopt(caller->from.fd, caller_proc_id(caller), &caller->remote, &err);

	if (r < 0)
		return r;
	return caller->remote && !caller->remote->obstacle ? 0 : -EXDEV;
}

static bool should_proceed(void *context, uint64_t offset, uint64_t end)
{
	const struct caller *caller = context;

	return clock_now(CLOCK_MONOTONIC) < caller->deadline && caller_is_waiting(caller);
}

/* Returns the bytes copied, or the errno for the caller. */
static int64_t copy(struct caller *caller, enum reflink reflink)
{
	struct copy_options options = { .reflink = reflink,
					.keeps_holes = caller->remote->keeps_holes,
					.proceed = should_proceed,
					.context = caller };
	AUTO(error) struct error err = { 0 };
	struct report report = { 0 };
	struct file_sink sink;
	int r = file_sink_init(&sink, "the destination", caller->to.fd, caller->to.offset, &err);

	if (r == 0 && caller->size > 0)
		r = copy_to_shared_file(remote_image(caller->remote), caller->from.offset,
					caller->size, &sink, &options, &report, &err);
	if (r < 0)
		return r == -ECHANGED ? -EIO : r;
	return (int64_t)report_copied(&report);
}

static bool fetch_offset(struct caller *caller, struct end *end, uint64_t pointer)
{
	end->pointer = pointer;
	if (!pointer)
		end->offset = lseek(end->fd, 0, SEEK_CUR);
	else if (caller_read(caller, pointer, &end->offset, sizeof(end->offset)) < 0)
		return false;
	return end->offset >= 0 && end->offset <= INT64_MAX - (int64_t)COPY_CALL_SIZE_MAX;
}

static bool store_offset(struct caller *caller, const struct end *end, int64_t advance)
{
	int64_t offset = end->offset + advance;

	if (end->pointer)
		return open_memory(caller) == 0 &&
		       io_write_at(caller->memory, &offset, sizeof(offset), end->pointer) == 0;
	return lseek(end->fd, offset, SEEK_SET) == offset;
}

static bool store_offsets(struct caller *caller, int64_t advance)
{
	return store_offset(caller, &caller->from, advance) &&
	       store_offset(caller, &caller->to, advance);
}

/* Runs with the caller's rights, and fails if it has given no answer. */
static int answer_copy(void *context)
{
	struct caller *caller = context;
	uint64_t wanted = caller->call.data.args[4];
	int64_t result = adopt_archive(caller);

	if (result < 0)
		return (int)result;
	caller->size = copy_call_size(remote_image(caller->remote), caller->from.offset, wanted,
				      caller->to.fd, caller->to.offset);
	caller->deadline = clock_now(CLOCK_MONOTONIC) + COPY_CALL_TIME_MAX;
	result = copy(caller, REFLINK_AUTO);
	/* Before Linux 5.19 a signal can make the caller begin again from the old offsets. */
	if (!caller_is_waiting(caller))
		return 0;
	if (result > 0 && !store_offsets(caller, result))
		result = -EFAULT;
	if (!caller_answer(caller, result) && result > 0)
		store_offsets(caller, 0);
	return 0;
}

/* Returns false if the call is to be let through. */
static bool serve_copy(struct caller *caller, const __u64 *args)
{
	return (uint32_t)args[5] == 0 && fetch_files(caller, args[0], args[2]) &&
	       fetch_offset(caller, &caller->from, args[1]) &&
	       fetch_offset(caller, &caller->to, args[3]) &&
	       caller_run_as(caller, answer_copy) == 0;
}

/* The kernel's rules: whole blocks, but for the source's last, if nothing follows its copy. */
static bool is_valid_clone(const struct caller *caller, const struct file_clone_range *range)
{
	uint64_t size = remote_image(caller->remote)->size, block = clone_block_size(caller->to.fd);
	struct stat st;

	if (range->src_offset % block != 0 || range->dest_offset % block != 0 ||
	    range->src_offset > size || caller->size > size - range->src_offset ||
	    range->dest_offset > INT64_MAX - size || fstat(caller->to.fd, &st) < 0)
		return false;
	return caller->size % block == 0 ||
	       (range->src_offset + caller->size == size &&
		range->dest_offset + caller->size >= (uint64_t)st.st_size);
}

static int clone_blocks(struct caller *caller, const struct file_clone_range *range)
{
	const struct image *image = remote_image(caller->remote);
	enum reason reason = survey_first_file(image, caller->to.fd);
	int64_t copied;

	if (reason != REASON_NONE)
		return reason_errno(reason);
	caller->size = range->src_length ? range->src_length : image->size - range->src_offset;
	if (!is_valid_clone(caller, range))
		return -EINVAL;
	caller->from.offset = (int64_t)range->src_offset;
	caller->to.offset = (int64_t)range->dest_offset;
	caller->deadline = INT64_MAX; /* a clone cannot be short */
	copied = copy(caller, REFLINK_ALWAYS);
	return copied < 0 ? (int)copied : (uint64_t)copied == caller->size ? 0 : -EINTR;
}

/* Runs with the caller's rights, and fails if it has given no answer. */
static int answer_clone(void *context)
{
	struct caller *caller = context;
	int r = adopt_archive(caller);

	if (r == 0)
		caller_answer(caller, clone_blocks(caller, &caller->range));
	return r;
}

/* Returns false if the call is to be let through. */
static bool serve_clone(struct caller *caller, const __u64 *args, bool has_range)
{
	struct file_clone_range *range = &caller->range;

	range->src_fd = (int64_t)args[2];
	if (has_range && caller_read(caller, args[2], range, sizeof(*range)) < 0)
		return false;
	return fetch_files(caller, range->src_fd, args[0]) &&
	       caller_run_as(caller, answer_clone) == 0;
}

/* Answers the call if its source is a mounted archive, and frees the caller. */
static void *serve_call(void *context)
{
	AUTO_FREE struct caller *caller = context;
	const __u64 *args = caller->call.data.args;
	enum call_kind kind = filter_call_kind(&caller->call.data);

	if (kind == CALL_GREETING)
		caller_answer(caller, FILTER_GREETING);
	else if (kind == CALL_COPY_FILE_RANGE
			 ? !serve_copy(caller, args)
			 : !serve_clone(caller, args, kind == CALL_CLONE_RANGE))
		caller_let_through(caller);
	remote_free(caller->remote);
	fd_cleanup(&caller->from.fd);
	fd_cleanup(&caller->to.fd);
	fd_cleanup(&caller->pidfd);
	fd_cleanup(&caller->memory);
	return NULL;
}

/* Each call has a thread of its own, so that a long copy holds up no other. */
int serve_next_call(int listener)
{
	struct caller caller = {
		.listener = listener, .pidfd = -1, .memory = -1, .from.fd = -1, .to.fd = -1
	};
	struct caller *kept;
	pthread_t thread;

	/* With ENOENT, a signal has taken the caller away. */
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &caller.call) < 0)
		return errno == ENOENT || errno == EINTR ? 0 : negative_errno();
	kept = malloc(sizeof(*kept));
	if (!kept) {
		caller_let_through(&caller);
		return 0;
	}
	*kept = caller;
	if (thread_start(&thread, serve_call, kept) == 0)
		pthread_detach(thread);
	else
		serve_call(kept);
	return 0;
}
