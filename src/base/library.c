#include "base/library.h"

#include <dlfcn.h>

int library_load(const char *library, const struct symbol *symbols, size_t count, struct error *err)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NODELETE);
	int r = 0;

	if (!handle)
		return error_set(err, -ENOENT, "reading it needs %s; install that library",
				 library);
	for (size_t i = 0; i < count && r == 0; i++) {
		void *function = dlsym(handle, symbols[i].name);

		memcpy(symbols[i].pointer, &function, sizeof(function));
		if (!function)
			r = error_set(err, -ENOSYS, "%s lacks %s", library, symbols[i].name);
	}
	dlclose(handle);
	return r;
}
