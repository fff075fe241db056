#include "cli/exec/serve.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "cli/exec/caller.h"
#include "cli/exec/filter.h"
#include "copy/copy.h"
#include "copy/survey.h"
#include "image/remote.h"

/* One end of a copy. */
struct end {
	int fd;
	int64_t offset;
	uint64_t pointer; /* to the offset in the caller's memory, or 0 if it is the file's own */
};

struct service {
	struct caller *caller;
	struct remote *remote;
	struct end from, to;
	struct file_clone_range range; /* of a clone */
	uint64_t size;
	int64_t deadline;
};

static void service_cleanup(struct service *service)
{
	remote_free(service->remote);
	fd_cleanup(&service->from.fd);
	fd_cleanup(&service->to.fd);
}

static bool may_be_on_fuse(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) < 0 || fs.f_type == FUSE_SUPER_MAGIC;
}

/* For anything else the kernel has its own answer; for out/, the mount has. */
static bool is_plain_destination(int fd)
{
	int flags = fcntl(fd, F_GETFL);
	struct stat st;

	return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY && !(flags & (O_APPEND | O_DIRECT)) &&
	       fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && !may_be_on_fuse(fd);
}

/* Only the kernel can hold the caller to its limit on the size of files. */
static bool fetch_files(struct service *service, uint64_t from, uint64_t to)
{
	struct caller *caller = service->caller;

	service->from.fd = caller_fetch_fd(caller, from);
	if (service->from.fd < 0 || !may_be_on_fuse(service->from.fd))
		return false;
	service->to.fd = caller_fetch_fd(caller, to);
	return service->to.fd >= 0 && is_plain_destination(service->to.fd) &&
	       !caller_has_size_limit(caller);
}

static int adopt_archive(struct service *service)
{
	AUTO(error) struct error err = { 0 };
	int r = remote_adopt(service->from.fd, caller_proc_id(service->caller), &service->remote,
			     &err);

	if (r < 0)
		return r;
	return service->remote && !service->remote->obstacle ? 0 : -EXDEV;
}

static bool should_proceed(void *context, uint64_t offset, uint64_t end)
{
	const struct service *service = context;

	return clock_now(CLOCK_MONOTONIC) < service->deadline && caller_is_waiting(service->caller);
}

/* Returns the bytes copied, or the errno for the caller. */
static int64_t copy(struct service *service, enum reflink reflink)
{
	struct copy_options options = { .reflink = reflink,
					.keeps_holes = service->remote->keeps_holes,
					.proceed = should_proceed,
					.context = service };
	AUTO(error) struct error err = { 0 };
	struct report report = { 0 };
	struct file_sink sink;
	int r = file_sink_init(&sink, "the destination", service->to.fd, service->to.offset, &err);

	if (r == 0 && service->size > 0)
		r = copy_to_shared_file(remote_image(service->remote), service->from.offset,
					service->size, &sink, &options, &report, &err);
	if (r < 0)
		return r == -ECHANGED ? -EIO : r;
	return (int64_t)report_copied(&report);
}

static bool fetch_offset(struct service *service, struct end *end, uint64_t pointer)
{
	end->pointer = pointer;
	if (!pointer)
		end->offset = lseek(end->fd, 0, SEEK_CUR);
	else if (caller_read(service->caller, pointer, &end->offset, sizeof(end->offset)) < 0)
		return false;
	return end->offset >= 0 && end->offset <= INT64_MAX - (int64_t)COPY_CALL_SIZE_MAX;
}

static bool store_offset(struct service *service, const struct end *end, int64_t advance)
{
	int64_t offset = end->offset + advance;

	if (end->pointer)
		return caller_write(service->caller, end->pointer, &offset, sizeof(offset)) == 0;
	return lseek(end->fd, offset, SEEK_SET) == offset;
}

static bool store_offsets(struct service *service, int64_t advance)
{
	return store_offset(service, &service->from, advance) &&
	       store_offset(service, &service->to, advance);
}

/* The answer_ functions run with the caller's rights, and fail if they have given no answer. */
static int answer_copy(void *context)
{
	struct service *service = context;
	uint64_t wanted = service->caller->call.data.args[4];
	int64_t result = adopt_archive(service);

	if (result < 0)
		return (int)result;
	service->size = copy_call_size(remote_image(service->remote), service->from.offset, wanted,
				       service->to.fd, service->to.offset);
	service->deadline = clock_now(CLOCK_MONOTONIC) + COPY_CALL_TIME_MAX;
	result = copy(service, REFLINK_AUTO);
	/* Before Linux 5.19 a signal can take the caller away, to begin again from the old offsets.
	 */
	if (!caller_is_waiting(service->caller))
		return 0;
	if (result > 0 && !store_offsets(service, result))
		result = -EFAULT;
	if (!caller_answer(service->caller, result) && result > 0)
		store_offsets(service, 0);
	return 0;
}

/* The serve_ functions return false if the call is not theirs to answer. */
static bool serve_copy(struct service *service, const __u64 *args)
{
	return (uint32_t)args[5] == 0 && fetch_files(service, args[0], args[2]) &&
	       fetch_offset(service, &service->from, args[1]) &&
	       fetch_offset(service, &service->to, args[3]) &&
	       caller_run_as(service->caller, answer_copy, service) == 0;
}

/* The kernel's rules: whole blocks, but for the source's last, if nothing follows its copy. */
static bool is_valid_clone(const struct service *service, const struct file_clone_range *range)
{
	uint64_t size = remote_image(service->remote)->size,
		 block = clone_block_size(service->to.fd);
	struct stat st;

	if (range->src_offset % block != 0 || range->dest_offset % block != 0 ||
	    range->src_offset > size || service->size > size - range->src_offset ||
	    range->dest_offset > INT64_MAX - size || fstat(service->to.fd, &st) < 0)
		return false;
	return service->size % block == 0 ||
	       (range->src_offset + service->size == size &&
		range->dest_offset + service->size >= (uint64_t)st.st_size);
}

static int clone_blocks(struct service *service, const struct file_clone_range *range)
{
	const struct image *image = remote_image(service->remote);
	enum reason reason = survey_first_file(image, service->to.fd);
	int64_t copied;

	if (reason != REASON_NONE)
		return reason_errno(reason);
	service->size = range->src_length ? range->src_length : image->size - range->src_offset;
	if (!is_valid_clone(service, range))
		return -EINVAL;
	service->from.offset = (int64_t)range->src_offset;
	service->to.offset = (int64_t)range->dest_offset;
	service->deadline = INT64_MAX; /* a clone cannot be short */
	copied = copy(service, REFLINK_ALWAYS);
	return copied < 0 ? (int)copied : (uint64_t)copied == service->size ? 0 : -EINTR;
}

static int answer_clone(void *context)
{
	struct service *service = context;
	int r = adopt_archive(service);

	if (r == 0)
		caller_answer(service->caller, clone_blocks(service, &service->range));
	return r;
}

static bool serve_clone(struct service *service, const __u64 *args, bool has_range)
{
	struct file_clone_range *range = &service->range;

	range->src_fd = (int64_t)args[2];
	if (has_range && caller_read(service->caller, args[2], range, sizeof(*range)) < 0)
		return false;
	return fetch_files(service, range->src_fd, args[0]) &&
	       caller_run_as(service->caller, answer_clone, service) == 0;
}

void serve_call(struct caller *caller)
{
	AUTO(service) struct service service = { .caller = caller, .from.fd = -1, .to.fd = -1 };
	const __u64 *args = caller->call.data.args;
	enum call_kind kind = filter_call_kind(&caller->call.data);

	if (kind == CALL_GREETING)
		caller_answer(caller, FILTER_GREETING);
	else if (kind == CALL_COPY_FILE_RANGE
			 ? !serve_copy(&service, args)
			 : !serve_clone(&service, args, kind == CALL_CLONE_RANGE))
		caller_let_through(caller);
}
