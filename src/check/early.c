#include "check/early.h"

#include <string.h>

#include "base/table.h"
#include "base/text.h"

#define DEPTH_MAX 5

void early_files_cleanup(struct early_files *early)
{
	free(early->files.items);
	table_cleanup(&early->by_name);
	table_cleanup(&early->folders);
	arena_cleanup(&early->arena);
}

static bool has_name(const void *file, const void *name)
{
	return strcmp(((const struct loaded_file *)file)->name, name) == 0;
}

const struct loaded_file *early_find(const struct early_files *early, const char *name)
{
	return table_find(&early->by_name, hash_string(name, 0), has_name, name);
}

bool early_has_path(const struct early_files *early, const char *path)
{
	return early_find(early, path) || set_has(&early->folders, hash_string(path, 0));
}

/* No real file lies deeper, and the bound keeps a crafted image from filling the memory. */
static int add_folders(struct early_files *early, const char *name)
{
	const char *slash = strchr(name, '/');
	int r = 0;

	for (int depth = 0; r == 0 && slash && depth < DEPTH_MAX; depth++) {
		r = set_add(&early->folders, hash_bytes(name, slash - name, 0));
		slash = strchr(slash + 1, '/');
	}
	return r;
}

bool early_reaches(const struct early_files *early, const struct cpio_member *member)
{
	return !early->is_over && member_is_early(member);
}

static const char *remark_on(const struct early_files *early, const struct cpio_member *member,
			     const struct unpack_step *step)
{
	if (S_ISREG(member->header.mode) && text_starts_with(member->name, "./") &&
	    newc_is_early(member->name + 2))
		return "is not found early, because of its ./";
	if (!member_is_early(member))
		return NULL;
	if (early_find(early, member->name))
		return early->is_over ? NULL
		       : newc_is_acpi_table(member->name)
			       ? "comes twice, and the kernel loads both"
			       : "comes twice, and the kernel loads the first";
	if (early->is_over && step->existing)
		return NULL;
	if (early->is_over)
		return "is not found early, since it does not come before all compressed data";
	if (member->header.namesize > strlen(member->name) + 1)
		return "has a padded name, which draws a warning at every boot";
	if (member->header.size == 0 && member->header.nlink > 1)
		return "is a hard link without data, and is loaded as empty";
	return NULL;
}

int early_add(struct early_files *early, const struct cpio_member *member,
	      const struct unpack_step *step, struct loaded_file **found, struct findings *findings)
{
	const char *remark = remark_on(early, member, step);
	struct loaded_file *file;

	*found = NULL;
	if (remark)
		findings_warn(findings, member->name, "%s %s", member->name, remark);
	if (!early_reaches(early, member) || early_find(early, member->name))
		return 0;
	file = arena_new(&early->arena, struct loaded_file);
	if (!file)
		return -ENOMEM;
	*file = (struct loaded_file){ .name = arena_string(&early->arena, member->name),
				      .size = member->header.size };
	if (!file->name || array_push(&early->files, file) < 0 ||
	    add_folders(early, file->name) < 0)
		return -ENOMEM;
	*found = file;
	return table_add(&early->by_name, hash_string(file->name, 0), file);
}
