#include <string.h>

#include "format/newc.h"
#include "fuzz.h"
#include "source/list/parse.h"

static void parse(const uint8_t *bytes, size_t size, enum list_syntax syntax)
{
	struct diagnostics diagnostics = { 0 };
	struct list_text text = { .diagnostics = &diagnostics,
				  .label = "fuzz",
				  .bytes = (const char *)bytes,
				  .size = size,
				  .syntax = syntax };
	AUTO(error) struct error err = { 0 };
	AUTO(list) struct list list = { 0 };

	if (list_parse(&text, &list, &err) < 0) {
		assert(strncmp(err.message, "fuzz:", 5) == 0);
		return;
	}
	array_each(want, &list.wants)
		assert(syntax == LIST_NATIVE && *want->name && strlen(want->name) < PATH_MAX);
	array_each(item, &list.items) {
		assert(strlen(item->name) <= NEWC_NAME_MAX);
		assert(syntax == LIST_KERNEL ||
		       (*item->name != '/' && !strstr(item->name, "/../")));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	parse(bytes, size, LIST_NATIVE);
	parse(bytes, size, LIST_KERNEL);
	return 0;
}
