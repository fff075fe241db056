#include "copy/survey.h"

#include "base/table.h"
#include "copy/sink.h"

struct surveyor {
	int to; /* or -1 to keep a file that opens as `source`, without a question */
	int source;
	uint64_t least; /* the size of a file worth trying */
	const struct slice *slice;
	enum reason reason;             /* for that slice */
	struct table sharing, refusing; /* of devices */
	struct survey survey;
};

static int probe_file(void *context)
{
	AUTO(error) struct error err = { 0 };
	struct surveyor *surveyor = context;
	const struct source_file *source = &surveyor->slice->source;
	AUTO_CLOSE int fd = source_file_open(source, &err);

	if (fd < 0)
		return fd;
	if (surveyor->to < 0)
		surveyor->source = fd_take(&fd);
	else
		surveyor->reason =
			source->is_mounted ? REASON_OUT_OF_REACH : clone_probe(fd, surveyor->to);
	return 0;
}

/* A file that cannot be opened tells nothing; the copy itself will have to deal with it. */
static int stop_at_first(void *context, const struct slice *slice, struct error *err)
{
	struct surveyor *surveyor = context;

	surveyor->slice = slice;
	if (slice->kind != SLICE_FILE || slice->size < surveyor->least)
		return 0;
	return user_run(slice->opener, probe_file, surveyor) == 0 ? SLICE_STOP : 0;
}

static enum reason probe_first_file(const struct image *image, int fd)
{
	AUTO(error) struct error err = { 0 };
	struct surveyor surveyor = { .to = fd, .least = clone_block_size(fd) };

	if (image_walk(image, 0, image->size, stop_at_first, &surveyor, &err) == 0) {
		surveyor.least = 0;
		image_walk(image, 0, image->size, stop_at_first, &surveyor, &err);
	}
	return surveyor.reason;
}

enum reason survey_first_file(const struct image *image, int fd)
{
	return image->is_unaligned || survey_better_align(image, fd) ? REASON_UNALIGNED
								     : probe_first_file(image, fd);
}

uint64_t survey_better_align(const struct image *image, int fd)
{
	uint64_t block = image->misfit_blocks ? clone_block_size(fd) : 0;

	return image->misfit_blocks & block && probe_first_file(image, fd) == REASON_NONE ? block
											  : 0;
}

int survey_open_source(const struct image *image)
{
	AUTO(error) struct error err = { 0 };
	struct surveyor surveyor = { .to = -1, .source = -1, .least = BLOCK_LEAST };

	image_walk(image, 0, image->size, stop_at_first, &surveyor, &err);
	return surveyor.source;
}

/* Without the memory to remember a device, its files are left out of the count. */
static int count_slice(void *context, const struct slice *slice, struct error *err)
{
	struct surveyor *surveyor = context;
	struct survey *survey = &surveyor->survey;
	uint64_t dev = slice->source.stamp.dev;

	if (slice->kind != SLICE_FILE)
		return 0;
	if (!set_has(&surveyor->sharing, dev) && !set_has(&surveyor->refusing, dev) &&
	    stop_at_first(surveyor, slice, err) == SLICE_STOP) {
		set_add(surveyor->reason ? &surveyor->refusing : &surveyor->sharing, dev);
		/* "Another filesystem" says the least, since it is true of all but one. */
		if (surveyor->reason &&
		    (!survey->reason || survey->reason == REASON_OTHER_FILESYSTEM))
			survey->reason = surveyor->reason;
	}
	survey->shareable += set_has(&surveyor->sharing, dev) ? slice->size : 0;
	survey->refused += set_has(&surveyor->refusing, dev) ? slice->size : 0;
	return 0;
}

struct survey survey_filesystems(const struct image *image, int fd)
{
	AUTO(error) struct error err = { 0 };
	struct surveyor surveyor = { .to = fd };
	uint64_t better_align = survey_better_align(image, fd);

	if (image->is_unaligned || better_align)
		return (struct survey){ .refused = image->size,
					.reason = REASON_UNALIGNED,
					.better_align = better_align };
	image_walk(image, 0, image->size, count_slice, &surveyor, &err);
	table_cleanup(&surveyor.sharing);
	table_cleanup(&surveyor.refusing);
	return surveyor.survey;
}
