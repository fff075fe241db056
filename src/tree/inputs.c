#include "tree/inputs.h"

#include <string.h>

struct visitor {
	input_fn visit;
	void *context;
};

static int visit_contents(void *context, const struct contents *contents)
{
	const struct visitor *visitor = context;
	int r = visitor->visit(visitor->context, contents->self.location, INPUT_READ,
			       &contents->self.stamp);

	for (size_t i = 0; r == 0 && i < contents->count; i++) {
		const struct node *node = &contents->nodes[i];
		AUTO_FREE char *path = NULL;

		if (!S_ISREG(node->mode))
			continue;
		path = path_join(contents->self.location, node->name);
		r = path ? visitor->visit(visitor->context, path, INPUT_READ, &node->stamp)
			 : -ENOMEM;
	}
	return r;
}

/* What is missing can appear only by a change to the nearest folder that is there. */
static int visit_nearest(const struct visitor *visitor, const char *missing)
{
	AUTO_FREE char *folder = path_folder(missing);
	struct stat st;

	if (!folder)
		return -ENOMEM;
	if (strcmp(folder, missing) != 0 && (stat(folder, &st) < 0 || !S_ISDIR(st.st_mode)))
		return visit_nearest(visitor, folder);
	return visitor->visit(visitor->context, folder, INPUT_READ, NULL);
}

/* A symlink that is pointed elsewhere changes only its folder. `left` bounds how many are read. */
static int visit_symlinks(const struct visitor *visitor, const char *path, unsigned *left)
{
	AUTO_FREE char *folder = path_folder(path), *onward = NULL;
	char target[PATH_MAX] = "";
	int r;

	if (!folder)
		return -ENOMEM;
	r = strcmp(folder, path) == 0 ? 0 : visit_symlinks(visitor, folder, left);
	if (r < 0 || *left == 0 || readlink(path, target, sizeof(target) - 1) < 0)
		return r;
	--*left;
	r = visitor->visit(visitor->context, folder, INPUT_PARENT, NULL);
	onward = path_absolute(folder, target);
	return r < 0 ? r : onward ? visit_symlinks(visitor, onward, left) : -ENOMEM;
}

static int visit_tracked(const struct visitor *visitor, const struct tracked_path *item)
{
	AUTO_FREE char *folder = NULL;
	int r = 0;

	/* The time of /dev/null, which stands for an empty file, is that of the boot. */
	if (item->is_above || path_is_within(item->path, "/dev/null"))
		return 0;
	if (!item->is_redirected)
		r = visit_symlinks(visitor, item->path, &(unsigned){ SYMLINKS_MAX });
	if (r < 0 || item->is_missing)
		return r < 0 ? r : visit_nearest(visitor, item->path);
	if (!item->is_folder)
		r = visitor->visit(visitor->context, item->path, INPUT_READ, &item->stamp);
	folder = path_folder(item->path);
	if (r == 0)
		r = folder ? visitor->visit(visitor->context, folder, INPUT_PARENT, NULL) : -ENOMEM;
	return r;
}

static int visit_installed(const struct visitor *visitor, const struct installed *entry)
{
	struct stamp stamp = stamp_of(&entry->st);
	int r = 0;

	if (S_ISREG(entry->st.st_mode) || entry->is_searched)
		r = visitor->visit(visitor->context, entry->location, INPUT_READ, &stamp);
	if (r == 0 && S_ISREG(entry->st.st_mode))
		r = visitor->visit(visitor->context, entry->parent->location, INPUT_PARENT, NULL);
	return r;
}

int stack_each_input(const struct stack *stack, input_fn visit, void *context)
{
	struct visitor visitor = { .visit = visit, .context = context };
	int r = stack_each_contents(stack, visit_contents, &visitor);

	array_each(item, &stack->tracked.list)
		if (r == 0)
			r = visit_tracked(&visitor, item);
	for (size_t i = 0; r == 0 && stack->needs && i < stack->needs->sysroot.all.count; i++)
		r = visit_installed(&visitor, stack->needs->sysroot.all.items[i]);
	return r;
}
