/* Visiting a finished scan. */
#include <string.h>

#include "source/folder/scan.h"

struct tour {
	scan_node_fn visit;
	void *context;
	/* Folders that were visited but not yet entered: "a-b" sorts between "a" and "a/x". */
	ARRAY(const struct folder *) waiting;
};

static int tour_folder(struct tour *tour, const struct folder *folder);

static bool sorts_before_contents(const char *name, const struct folder *folder)
{
	const char *prefix = folder->contents->self.name;
	size_t length = strlen(prefix);

	return name && strncmp(name, prefix, length) == 0 && (unsigned char)name[length] < '/';
}

/* Enters the waiting folders whose contents come before `name`; all of them given NULL. */
static int catch_up(struct tour *tour, size_t floor, const char *name)
{
	int r = 0;

	while (r == 0 && tour->waiting.count > floor &&
	       !sorts_before_contents(name, *array_last(&tour->waiting)))
		r = tour_folder(tour, tour->waiting.items[--tour->waiting.count]);
	return r;
}

static int tour_folder(struct tour *tour, const struct folder *folder)
{
	const struct contents *contents = folder->contents;
	size_t floor = tour->waiting.count, child = 0;

	for (size_t i = 0; i < contents->count; i++) {
		const struct node *node = &contents->nodes[i];
		int r = catch_up(tour, floor, node->name);

		if (r == 0 && child < contents->folders.count &&
		    contents->folders.items[child] == i) {
			/* The folder's own contents has the newer description of it. */
			node = &folder->children[child].contents->self;
			r = array_push(&tour->waiting, &folder->children[child]);
			child++;
		}
		if (r == 0)
			r = tour->visit(tour->context, contents->path, node);
		if (r < 0)
			return r;
	}
	return catch_up(tour, floor, NULL);
}

int scan_each_node(const struct scan *scan, scan_node_fn visit, void *context)
{
	struct tour tour = { .visit = visit, .context = context };
	int r = tour_folder(&tour, &scan->root);

	free(tour.waiting.items);
	return r;
}

static int each_contents(const struct folder *folder, scan_contents_fn visit, void *context)
{
	int r = visit(context, folder->contents);

	for (size_t i = 0; r == 0 && i < folder->contents->folders.count; i++)
		r = each_contents(&folder->children[i], visit, context);
	return r;
}

int scan_each_contents(const struct scan *scan, scan_contents_fn visit, void *context)
{
	return each_contents(&scan->root, visit, context);
}
