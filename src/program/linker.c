#include "program/linker.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "program/search_path.h"

#define MUSL_PREFIX "ld-musl-"
#define MUSL_PATH "/lib:/usr/local/lib:/usr/lib"
#define USUAL_PATH "/lib64:/usr/lib64:/lib:/usr/lib"

/* PREFIX/lib/ld-musl-ARCH.so.1 reads PREFIX/etc/ld-musl-ARCH.path. */
static int read_musl_path(struct system *system, struct linker *linker)
{
	const char *name = path_name(linker->path), *text = NULL;
	const char *folder =
		name > linker->path ? memrchr(linker->path, '/', name - 1 - linker->path) : NULL;
	AUTO_FREE char *file = NULL;
	int r;

	if (asprintf(&file, "%.*s/etc/%.*s.path", folder ? (int)(folder - linker->path) : 0,
		     linker->path, (int)strcspn(name, "."), name) < 0) {
		file = NULL;
		return error_memory(system->err);
	}
	r = system->operations->read_text(system, file, &text);
	linker->own_path = text ?: MUSL_PATH;
	return r == 0 && text ? system_take(system, file) : r;
}

int linker_open(struct system *system, const char *path, const struct binary *binary,
		struct linker *linker)
{
	*linker = (struct linker){ .path = path,
				   .binary = binary,
				   .is_musl = text_starts_with(path_name(path), MUSL_PREFIX),
				   .own_path = binary->dynamic.own_path ?: USUAL_PATH };
	return linker->is_musl ? read_musl_path(system, linker) : 0;
}

bool linker_provides(const struct linker *linker, const char *name)
{
	static const char *const in_musl[] = { "libc.",  "libpthread.", "librt.",  "libm.",
					       "libdl.", "libutil.",    "libxnet." };
	const char *soname = linker->binary->dynamic.soname;

	for (size_t i = 0; linker->is_musl && i < COUNT_OF(in_musl); i++)
		if (text_starts_with(name, in_musl[i]))
			return true;
	return strcmp(name, linker->path) == 0 || (soname && strcmp(name, soname) == 0);
}

/* If *text is at $NAME or ${NAME}, moves it behind that. */
static bool skip_variable(const char **text, const char *name)
{
	bool has_brace = **text == '$' && (*text)[1] == '{';
	const char *end;

	if (**text != '$' || !text_starts_with(*text + 1 + has_brace, name))
		return false;
	end = *text + 1 + has_brace + strlen(name);
	if (has_brace ? *end != '}' : isalnum((unsigned char)*end) || *end == '_')
		return false;
	*text = end + has_brace;
	return true;
}

/* It is "lib64" where the first of the loader's own folders is /lib64 or /usr/lib64. */
static const char *value_of_lib(const struct linker *linker, char room[PATH_MAX])
{
	const char *rest = linker->own_path;

	return search_path_next(&rest, room) && strstr(room, "/lib") ? strstr(room, "/lib") + 1
								     : NULL;
}

bool linker_expand(const struct linker *linker, const char *text, const char *origin,
		   char result[PATH_MAX])
{
	char room[PATH_MAX];
	size_t used = 0;

	while (*text) {
		const char *value = (char[]){ *text, '\0' };

		if (skip_variable(&text, "ORIGIN"))
			value = origin;
		else if (!linker->is_musl && skip_variable(&text, "LIB"))
			value = value_of_lib(linker, room);
		else if (skip_variable(&text, "PLATFORM"))
			value = NULL; /* it depends on the processor, and the baseline must do */
		else
			text++;
		if (!value || used + strlen(value) >= PATH_MAX)
			return false;
		used = stpcpy(result + used, value) - result;
	}
	result[used] = '\0';
	return *result == '/';
}
