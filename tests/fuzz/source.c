/* Any bytes as a source: sniffing, tars, UKIs and flattening, and then a plan and a view of them.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "fuzz.h"
#include "plan/build.h"
#include "tree/compare.h"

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

	return sniff(&image.image, "fuzz", &format, &err) == 0 && format != FORMAT_LIST;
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
	AUTO(recipe) struct recipe recipe = { .rules.flattens = true };
	AUTO(error) struct error err = { 0 };
	AUTO(plan) struct plan *plan = NULL;
	AUTO(view) struct view view = { 0 };
	struct fd_path path = path_of_fd(fd, NULL);

	if (!is_worth_loading(bytes, size) || io_write_at(fd, bytes, size, 0) < 0 ||
	    (size % 8 == 4 &&
	     array_push(&recipe.rules.excludes, ((struct exclude){ .glob = "init" })) < 0) ||
	    recipe_add_source(&recipe, path.text, &err) < 0 ||
	    view_load(&view, &recipe, &err) < 0 || view_list_names(&view, &err) < 0)
		return 0;
	if (diff_views(&view, &view, &(struct differ){ .tell = fail_on_difference }, &err) < 0)
		abort();
	if (plan_build(&(struct build_request){ .recipe = &recipe }, &plan, &err) ==
	    -ENOTRECOVERABLE)
		abort();
	return 0;
}
