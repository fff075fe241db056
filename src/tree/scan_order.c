/* Visiting a finished scan. */
#include <string.h>

#include "tree/scan.h"

struct tour {
	scan_node_fn visit;
	void *context;
	/* Folders that were visited but not yet entered: "a-b" sorts between "a" and "a/x". */
	ARRAY(const struct folder *) waiting;
};

static int tour_folder(struct tour *tour, const struct folder *folder);

static bool sorts_before_contents(const char *name, const struct folder *folder)
{
	const char *prefix = folder->listing->self.name;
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
	const struct listing *listing = folder->listing;
	size_t floor = tour->waiting.count, child = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct node *node = &listing->nodes[i];
		int r = catch_up(tour, floor, node->name);

		if (r == 0 && child < listing->folders.count &&
		    listing->folders.items[child] == i) {
			/* The folder's own listing has the newer description of it. */
			node = &folder->children[child].listing->self;
			r = array_push(&tour->waiting, &folder->children[child]);
			child++;
		}
		if (r == 0)
			r = tour->visit(tour->context, listing->path, node);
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

static int each_listing(const struct folder *folder, scan_listing_fn visit, void *context)
{
	int r = visit(context, folder->listing);

	for (size_t i = 0; r == 0 && i < folder->listing->folders.count; i++)
		r = each_listing(&folder->children[i], visit, context);
	return r;
}

int scan_each_listing(const struct scan *scan, scan_listing_fn visit, void *context)
{
	return each_listing(&scan->root, visit, context);
}
