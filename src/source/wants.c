/* From the wants of the command line and of all lists to the stack's last layer. */
#include <string.h>

#include "base/text.h"
#include "source/kind.h"

static int find_place(struct loader *loader, const char *option, const char *given,
		      const char **canonical)
{
	AUTO_FREE char *path = given ? path_absolute(loader->recipe->cwd, given) : NULL;
	struct stat st;
	int r;

	if (!given)
		return 0;
	r = path ? tracked_follow(&loader->stack->tracked, path, canonical, &st, loader->err)
		 : error_memory(loader->err);
	if (r == 0 && !S_ISDIR(st.st_mode))
		r = error_set(loader->err, -ENOTDIR, "%s: is not a directory", given);
	return r < 0 ? error_context(loader->err, r, "%s", option) : 0;
}

static struct needs *common_needs(const struct loader *loader)
{
	return loader->stack->common ? loader->stack->common->needs : NULL;
}

int loader_begin_wants(struct loader *loader)
{
	const struct recipe *recipe = loader->recipe;
	int r = find_place(loader, "--sysroot", recipe->sysroot, &loader->places.sysroot);

	if (r == 0)
		r = find_place(loader, "--kmoddir", recipe->kmoddir, &loader->places.kmoddir);
	array_each(want, common_needs(loader) ? &common_needs(loader)->wants : &recipe->wants)
		if (r == 0)
			r = loader_want(loader, *want);
	return r;
}

/* A relative path starts where the locations of its list do, or else at the top of the sysroot. */
int loader_want(struct loader *loader, struct want want)
{
	bool is_path =
		(want.kind == WANT_PROGRAM || want.kind == WANT_LIBRARY) && strchr(want.name, '/');
	AUTO_FREE char *name = NULL;

	if (!is_path)
		name = strdup(want.name);
	else if (loader->places.sysroot)
		name = path_absolute("/", want.name + (text_starts_with(want.name, "./") ? 2 : 0));
	else
		name = want.line ? recipe_locate(loader->recipe, want.name)
				 : path_absolute(loader->recipe->cwd, want.name);
	want.name = name ? arena_string(&loader->stack->arena, name) : NULL;
	return want.name && array_push(&loader->wants, want) == 0 ? 0 : error_memory(loader->err);
}

static struct needs *likely_needs(const struct loader *loader)
{
	struct needs *common = common_needs(loader);

	if (common && common->wants.count == loader->wants.count)
		return common;
	return loader->previous ? loader->previous->needs : NULL;
}

int loader_resolve_wants(struct loader *loader)
{
	const struct recipe *recipe = loader->recipe;
	struct stack *stack = loader->stack;
	int r;

	if (loader->wants.count == 0)
		return 0;
	r = needs_resolve(&loader->wants, &loader->places, recipe->kver, &recipe->rules,
			  likely_needs(loader), &stack->needs, loader->err);
	if (r < 0)
		return r;
	stack->is_private |= stack->needs->sysroot.tracked.is_private;
	array_each(text, &stack->needs->remarks.texts)
		remarks_add(&stack->remarks, "%s", *text);
	if (array_push(&stack->layers, ((struct layer){ .label = loader->wants.items[0].label,
							.needs = stack->needs })) < 0)
		return error_memory(loader->err);
	return 0;
}
