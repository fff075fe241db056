#include "copy/copy.h"

#include <stdatomic.h>
#include <sys/resource.h>

#include "base/threads.h"
#include "copy/worker.h"

/* More threads than this would only queue for the destination's inode lock. */
#define WORKERS_MAX 4
#define SIZE_WORTH_THREADS (4 * MIB)

static atomic_uint workers_in_process;

struct crew {
	const struct copy_job *job;
	const struct image *image;
	uint64_t end;
	size_t descriptors;

	pthread_mutex_t lock;
	uint64_t next;
	bool has_stopped;
	struct report *report;
	struct error err;
};

/* Gives the worker the next batch of the range and returns 1, or returns 0 at the end. */
static int claim(struct crew *crew, struct worker *worker)
{
	const struct copy_job *job = crew->job;
	const struct copy_options *options = job->options;
	size_t files = crew->descriptors / atomic_load(&workers_in_process);
	uint64_t end;
	int r;
	LOCKED(&crew->lock);

	if (crew->has_stopped || crew->next == crew->end)
		return 0;
	if (options->proceed && crew->next > job->offset &&
	    !options->proceed(options->context, crew->next, crew->end)) {
		crew->has_stopped = true;
		return 0;
	}
	/* Cutting a file anywhere but between the destination's blocks would unshare one. */
	end = crew->next + BATCH_SIZE_MAX;
	end -= job_destination(job, end) % job->sink->block;
	r = worker_take_batch(worker, crew->image, crew->next, MIN(end, crew->end),
			      MIN(MAX(files, 1), BATCH_FILES_MAX));
	crew->next = worker->batch.end;
	crew->has_stopped = r < 0;
	return r < 0 ? r : 1;
}

static void *crew_work(void *context)
{
	struct crew *crew = context;
	struct error err = { 0 };
	AUTO(worker) struct worker worker = { .job = crew->job, .err = &err };
	int r;

	atomic_fetch_add(&workers_in_process, 1);
	do {
		r = claim(crew, &worker);
	} while (r > 0 && worker_copy_batch(&worker) == 0);
	if (r == 0)
		worker_drain(&worker);
	atomic_fetch_sub(&workers_in_process, 1);
	pthread_mutex_lock(&crew->lock);
	crew->has_stopped = true;
	report_add(crew->report, &worker.report);
	error_keep_first(&crew->err, &err);
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

int copy_range(const struct image *image, uint64_t offset, uint64_t size, struct sink *sink,
	       const struct copy_options *options, struct report *report, struct error *err)
{
	struct copy_job job = { .sink = sink, .options = options, .offset = offset };
	bool is_one_batch = size <= BATCH_SIZE_MAX && image->entries <= BATCH_FILES_MAX;
	bool works_alone = sink->in_order || is_one_batch || size < SIZE_WORTH_THREADS;
	struct rlimit limit;
	struct crew crew = {
		.job = &job,
		.image = image,
		.end = offset + size,
		/* A mount runs many copies and reads at once, so its copies share a part. */
		.descriptors = getrlimit(RLIMIT_NOFILE, &limit) < 0 ? 1 : limit.rlim_cur / 8,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.next = offset,
		.report = report,
	};
	int r;

	threads_run(works_alone ? 1 : MIN(threads_available(), WORKERS_MAX), crew_work, &crew);
	r = crew.err.code;
	error_keep_first(err, &crew.err);
	return r;
}

static int resize(const struct file_sink *sink, uint64_t size, struct error *err)
{
	if (TEMP_FAILURE_RETRY(ftruncate(sink->fd, (off_t)size)) < 0)
		return error_errno(err, "%s: cannot set its size", sink->sink.label);
	return 0;
}

int copy_to_file(const struct image *image, uint64_t offset, uint64_t size, struct file_sink *sink,
		 const struct copy_options *options, struct report *report, struct error *err)
{
	AUTO(error) struct error later = { 0 };
	uint64_t end = sink->sink.start + size, filled = sink->old_size;
	struct report part = { 0 };
	bool grows = size > 0 && end > sink->old_size;
	int r = grows ? resize(sink, end, err) : 0;

	if (r < 0)
		return r;
	r = copy_range(image, offset, size, &sink->sink, options, &part, err);
	report_add(report, &part);
	if (r == 0)
		filled = MAX(filled, sink->sink.start + report_copied(&part));
	if (grows && filled < end)
		return r < 0 ? (resize(sink, filled, &later), r) : resize(sink, filled, err);
	return r;
}

int copy_to_shared_file(const struct image *image, uint64_t offset, uint64_t size,
			struct file_sink *sink, const struct copy_options *options,
			struct report *report, struct error *err)
{
	struct report part = { 0 };
	uint64_t end;
	struct stat st;
	int r;

	sink->old_size = UINT64_MAX;
	r = copy_range(image, offset, size, &sink->sink, options, &part, err);
	report_add(report, &part);
	end = sink->sink.start + report_copied(&part);
	/* Only a hole at the end leaves the file short. */
	if (r < 0 || part.holes == 0)
		return r;
	if (fstat(sink->fd, &st) < 0)
		return error_errno(err, "%s: cannot stat", sink->sink.label);
	return (uint64_t)st.st_size < end ? resize(sink, end, err) : 0;
}

uint64_t copy_call_size(const struct image *image, uint64_t offset, uint64_t size, int fd,
			uint64_t to_offset)
{
	uint64_t most = COPY_CALL_SIZE_MAX - to_offset % clone_block_size(fd);

	return MIN(MIN(size, most), image->size - MIN(offset, image->size));
}
