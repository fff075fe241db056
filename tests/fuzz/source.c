/* Any bytes as a source: sniffing, tars, UKIs and flattening, then a comparison and a plan. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "fuzz.h"
#include "job/build.h"

static void fail_on_difference(void *context, const struct difference *difference)
{
	abort();
}

/* A list would name files of this machine. */
static bool is_worth_loading(const uint8_t *bytes, size_t size)
{
	struct memory_image image = memory_image_of((const char *)bytes, size);
	AUTO(error) struct error err = { 0 };
	enum format format;

	return image_sniff(&image.image, "fuzz", &format, &err) == 0 && format != FORMAT_LIST;
}

/* A file without a name is read as a pipe is, and one with a name where it lies. */
static int create_input(size_t size)
{
	return size / 512 % 2 ? open("source.input", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
			      : memfd_create("fuzz", MFD_CLOEXEC);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int fd = create_input(size);
	struct fd_path path = path_of_fd(fd, NULL);
	const char *sources[] = { path.text, path.text }, *exclude = "init";
	struct request request = { .sources = { .items = sources, .count = 2 },
				   .rules = { .flattens = true,
					      .excludes = { .items = &exclude,
							    .count = size % 8 == 4 } } };
	struct env env = { .diagnostics = &(struct diagnostics){ 0 } };
	AUTO(view) struct view view = VIEW_INIT;
	AUTO(error) struct error err = { 0 };

	if (!is_worth_loading(bytes, size) || io_write_at(fd, bytes, size, 0) < 0 ||
	    job_diff(&request, &(struct differ){ .tell = fail_on_difference }, &env, &err) < 0)
		return 0;
	request.sources.count = 1;
	if (view_open(&view, &request, &env, &err) == -ENOTRECOVERABLE)
		abort();
	return 0;
}
