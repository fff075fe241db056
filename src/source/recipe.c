#include "source/recipe.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "cpio/walk.h"
#include "file/resolve.h"
#include "source/list/parse.h"

static int read_once(struct source *source, int fd, struct error *err)
{
	int r = io_read_all(fd, &source->text, LIST_SIZE_MAX);

	if (cpio_is_image(source->text.items, source->text.count))
		return error_set(err, -ESPIPE,
				 "%s: an image cannot come through a pipe; name a file",
				 source->label);
	return r < 0 ? error_cause(err, r, "%s: cannot read this list", source->label) : 0;
}

/* As a long here-document is. An image is read again and again, which takes a name. */
static bool is_nameless_list(const char *path)
{
	char magic[CODEC_MAGIC_MAX];
	size_t size = sizeof(magic);
	AUTO_CLOSE int fd = -1;
	struct resolved real;

	if (resolve_path(path, NULL, &real) != -ENAMELESS)
		return false;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && io_read_up_to(fd, magic, &size, 0) == 0 && !cpio_is_image(magic, size);
}

static bool is_read_once(const char *path)
{
	struct resolved room;
	struct stat st;

	return stat(resolve_for_kernel(path, &room), &st) == 0 &&
	       (S_ISFIFO(st.st_mode) || (S_ISREG(st.st_mode) && is_nameless_list(path)));
}

static int prepare(struct recipe *recipe, struct source *source, struct error *err)
{
	if (strcmp(source->label, "-") == 0) {
		source->label = "(standard input)";
		return read_once(source, STDIN_FILENO, err);
	}
	if (is_read_once(source->label)) {
		/* Without a writer it reads as empty, rather than hang. */
		AUTO_CLOSE int fd = open(source->label, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		return fd < 0 ? error_errno(err, "%s", source->label) : read_once(source, fd, err);
	}
	source->path = path_absolute(recipe->cwd, source->label);
	return source->path ? 0 : error_memory(err);
}

int recipe_add_source(struct recipe *recipe, const char *label, struct error *err)
{
	if (*label == '\0')
		return error_set(err, -ENOENT, "the name of a source is empty");
	if (!recipe->cwd)
		recipe->cwd = getcwd(NULL, 0);
	if (!recipe->cwd)
		return error_errno(err, "cannot find the working directory");
	if (array_push(&recipe->sources, ((struct source){ .label = label })) < 0)
		return error_memory(err);
	return prepare(recipe, array_last(&recipe->sources), err);
}

int recipe_leave_out(struct recipe *recipe, const char *path, struct error *err)
{
	struct place place;
	int r = place_of(path, &place);

	if (strlen(path_name(path)) > NAME_MAX)
		return 0; /* no source can have it */
	if (r == 0)
		r = array_push(&recipe->rules.left_out, place);
	return r < 0 ? error_cause(err, r, "%s", path) : 0;
}

void recipe_cleanup(struct recipe *recipe)
{
	array_each(source, &recipe->sources) {
		free(source->path);
		free(source->text.items);
	}
	free(recipe->sources.items);
	free(recipe->rules.excludes.items);
	free(recipe->rules.left_out.items);
	free(recipe->cwd);
	inherited_cleanup(&recipe->inherited);
}
