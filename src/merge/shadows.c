/* Warning of a name that leads to another file in the archive than it does when it is installed. */
#include <string.h>

#include "merge/merger.h"
#include "program/search_path.h"

struct dentry_name {
	char text[NEWC_NAMESIZE_MAX];
};

static struct dentry_name name_of(const struct dentry *dentry)
{
	struct dentry_name name;

	dentry_path(dentry, name.text);
	return name;
}

static bool is_a_need(const struct merger *merger, const struct dentry *dentry)
{
	return dentry->from.layer == merger->fs->from.layer;
}

static const struct dentry *first_in(struct merger *merger, const char *folders, const char *name)
{
	const struct dentry *found = NULL;
	char path[PATH_MAX];

	while (!found && search_path_next(&folders, path))
		if (search_path_append(path, name))
			found = merger_find_file(merger, path);
	return found;
}

static void check_link(struct merger *merger, const struct need *link)
{
	const struct dentry *meant = merger_find_file(merger, link->node->target);
	const struct dentry *found = first_in(merger, link->search_path, link->rest);

	if (!meant || !found || node_is_alike(meant->inode->node, found->inode->node))
		return;
	if (link->kind == NEED_SPARE)
		remarks_add(merger->remarks,
			    "%s: until the guest mounts /proc, %s gets /%s instead of its own /%s",
			    link->want->label, link->want->name, name_of(found).text,
			    name_of(meant).text);
	else if (is_a_need(merger, found))
		remarks_add(merger->remarks,
			    "%s: %s gets /%s instead of /%s, since the guest has no ld.so.cache",
			    link->want->label, link->want->name, name_of(found).text,
			    name_of(meant).text);
}

/* A file of the user's own is taken to be meant; a base image's or an applet of busybox is not. */
static bool hides_program(const struct merger *merger, const struct need *need,
			  const struct dentry *found)
{
	const struct want *want = need->want;
	const struct layer *layer = &merger->tree->stack->layers.items[found->from.layer - 1];

	return want->kind == WANT_PROGRAM && want->layer == 0 &&
	       strcmp(path_name(need->path), path_name(want->name)) == 0 &&
	       found->inode->node->size != need->node->size &&
	       (layer->container || strcmp(found->name, need->node->name) != 0);
}

/* Returns whether it has warned. */
static bool check_path(struct merger *merger, const struct need *need)
{
	const struct dentry *found = merger_find_file(merger, need->path);

	if (!found || !S_ISREG(need->node->mode) || node_is_alike(found->inode->node, need->node))
		return false;
	if (is_a_need(merger, found))
		remarks_add(merger->remarks, "%s: %s needs %s, but %s has made that lead to /%s",
			    need->want->label, need->want->name, need->path, found->from.label,
			    name_of(found).text);
	else if (hides_program(merger, need, found))
		remarks_add(
			merger->remarks,
			"--program %s is overridden by /%s of %s; to override that instead, name "
			"the program in a later list",
			need->want->name, name_of(found).text, found->from.label);
	else
		return false;
	return true;
}

void merge_warn_of_shadows(struct merger *merger, const struct needs *needs)
{
	const struct want *told = NULL;

	array_each(each, &needs->list) {
		const struct need *need = *each;

		if (need->search_path)
			check_link(merger, need);
		else if (!need->rest && need->want != told && check_path(merger, need))
			told = need->want;
	}
}
