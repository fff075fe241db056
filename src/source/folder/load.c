/* A folder as a source. */
#include <string.h>

#include "base/hash.h"
#include "source/kind.h"

static uint64_t hash_of(const struct contents_request *request)
{
	return hash_string(
		request->location,
		hash_string(request->path, hash_bytes(request->owner, sizeof(*request->owner), 0)));
}

static bool answers(const void *item, const void *key)
{
	const struct contents_request *request = key;
	const struct scan *scan = item;
	const struct contents *root = scan->root.contents;

	return strcmp(root->self.location, request->location) == 0 &&
	       strcmp(root->path, request->path) == 0 &&
	       memcmp(&scan->owner, request->owner, sizeof(scan->owner)) == 0;
}

static const struct scan *find_scan(const struct stack *stack,
				    const struct contents_request *request)
{
	return stack ? table_find(&stack->scans_by_place, hash_of(request), answers, request)
		     : NULL;
}

int loader_scan(struct loader *loader, const char *location, const struct stat *st,
		const char *path, const struct owner *owner, const struct folder **result)
{
	struct stack *stack = loader->stack;
	struct stamp identity = stamp_of(st);
	struct contents_request request = {
		.rules = &loader->recipe->rules,
		.owner = owner,
		.watcher = loader->watcher,
		.location = location,
		.path = path,
		.identity = &identity,
	};
	struct scan *scan;
	int r = scan_directory(&request, find_scan(loader->previous, &request), &scan, loader->err);

	if (r < 0)
		return r;
	if (array_push(&stack->scans, scan) < 0) {
		scan_free(scan);
		return error_memory(loader->err);
	}
	if (!find_scan(stack, &request) &&
	    table_add(&stack->scans_by_place, hash_of(&request), scan) < 0)
		return error_memory(loader->err);
	stack->is_private |= scan->is_private;
	*result = &scan->root;
	return 0;
}

/* Its own mode is that of wherever it happens to lie, and is not meant for the root. */
int folder_load(struct loader *loader, struct found *found, struct layer *layer)
{
	struct layer_item item = { .name = "" };
	int r = loader_scan(loader, found->location, &found->st, "", &loader->recipe->rules.owner,
			    &item.below);

	return r == 0 && array_push(&layer->items, item) < 0 ? error_memory(loader->err) : r;
}
