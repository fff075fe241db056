/*
 * The boot scripts of Debian's initramfs-tools. For each phase that has a folder, its /init sources
 * the file ORDER there, which runs the scripts. mkinitramfs writes those files.
 */
#include <elf.h>
#include <stdio.h>

#include "base/text.h"
#include "check/check.h"
#include "tree/read.h"

#define ORDER "ORDER"
#define ADVICE "put scripts into /etc/initramfs-tools/scripts, and update-initramfs adds them"
#define PHASE_PATH_MAX 32

static const char *const phases[] = {
	"init-top",     "init-premount",  "init-bottom",  "local-top",
	"local-block",  "local-premount", "local-bottom", "nfs-top",
	"nfs-premount", "nfs-bottom",     "panic",
};

static const struct inode *find_file(const struct check *check, const char *path)
{
	const struct dentry *file = rootfs_find_file(&check->tree->fs, path);

	return file ? file->inode : NULL;
}

/* Adds the hash of the last component of each word outside comments. Takes the text apart. */
static int gather_names(char *text, struct table *names)
{
	for (char *line; (line = strsep(&text, "\n"));)
		for (char *word; (word = strsep(&line, " \t\"';&|()")) && *word != '#';) {
			uint64_t hash = hash_string(path_name(word), 0);

			if (!set_has(names, hash) && set_add(names, hash) < 0)
				return -ENOMEM;
		}
	return 0;
}

/* `names` is NULL where ORDER is a program of its own, which may run anything. */
static int check_script(struct check *check, const char *folder, const char *name,
			const struct table *names, struct error *err)
{
	bool is_named = names && set_has(names, hash_string(name, 0));
	char path[PHASE_PATH_MAX + NAME_MAX + 1];
	const struct inode *file;
	struct binary binary = { 0 };
	int r;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = find_file(check, path);
	if (!file || strcmp(name, ORDER) == 0)
		return 0;
	if (mode_is_executable(file->node->mode) && (is_named || !names))
		return check_script_starts(check, path, err);
	r = tree_file_examine(check->tree, file, false, &binary, err);
	if (r < 0)
		return r;
	if (is_named)
		diagnose_warning(check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
				 "%s is not executable, so it never runs", path);
	else if (names && (mode_is_executable(file->node->mode) ||
			   (check->minds_disabled_scripts && !binary.program.is_unknown)))
		diagnose_warning(check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
				 "%s is not in its folder's " ORDER ", so it never runs; " ADVICE,
				 path);
	return 0;
}

static int check_folder(struct check *check, const char *path, const struct dentry *folder,
			const struct inode *order, struct error *err)
{
	AUTO(table) struct table names = { 0 };
	AUTO(array) byte_array text = { 0 };
	int r = tree_file_read(check->tree, order, CPIO_PIECE, &text, err);
	bool is_plain = r == 0 && order->node->size <= CPIO_PIECE && !strchr(text.items, '*');

	if (r < 0)
		return r;
	if (strchr(text.items, '\r') || text_starts_with(text.items, "\xef\xbb\xbf")) {
		diagnose_warning(check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
				 "%s/" ORDER
				 " has CRLF or a byte order mark, which the shell takes for "
				 "part of a name; convert it with dos2unix",
				 path);
		return 0;
	}
	if (is_plain && gather_names(text.items, &names) < 0)
		return error_memory(err);
	for (const struct dentry *name = folder->inode->first; r == 0 && name; name = name->next)
		if (name->inode)
			r = check_script(check, path, name->name, is_plain ? &names : NULL, err);
	return r;
}

static int check_phase(struct check *check, const char *phase, struct error *err)
{
	struct rootfs *fs = &check->tree->fs;
	char path[PHASE_PATH_MAX], order_path[PHASE_PATH_MAX + sizeof(ORDER)];
	struct dentry *folder = &fs->root;
	const struct inode *order;

	snprintf(path, sizeof(path), "/scripts/%s", phase);
	snprintf(order_path, sizeof(order_path), "%s/" ORDER, path);
	if (rootfs_follow(fs, &folder, path, strlen(path), NULL) < 0 || !dentry_is(folder, S_IFDIR))
		return 0;
	order = find_file(check, order_path);
	if (order)
		return check_folder(check, path, folder, order, err);
	diagnose_warning(check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
			 "%s has no " ORDER " file, so Debian's /init panics there; " ADVICE, path);
	return 0;
}

static bool looks_like_phase(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(phases); i++)
		if (strcmp(name, phases[i]) == 0)
			return false;
	return text_starts_with(name, "init") || text_starts_with(name, "local") ||
	       text_starts_with(name, "nfs");
}

/* Other packages have phases of their own, which mkinitramfs gives an ORDER too. */
static void check_spelling(struct check *check)
{
	struct rootfs *fs = &check->tree->fs;
	struct dentry *scripts = rootfs_child(fs, &fs->root, "scripts");

	if (!dentry_is(scripts, S_IFDIR))
		return;
	for (struct dentry *name = scripts->inode->first; name; name = name->next)
		if (dentry_is(name, S_IFDIR) && looks_like_phase(name->name) &&
		    !rootfs_child(fs, name, ORDER))
			diagnose_warning(
				check->diagnostics, CODE_BOOT_SCRIPT, "scripts",
				"/scripts/%s is no phase of Debian's /init, so nothing in it runs",
				name->name);
}

int check_scripts(struct check *check, struct error *err)
{
	const struct inode *init = find_file(check, "/init");
	struct binary binary = { 0 };
	AUTO(array) byte_array text = { 0 };
	int r = init ? tree_file_examine(check->tree, init, false, &binary, err) : 0;

	if (r < 0 || !init || binary.program.machine != EM_NONE)
		return r;
	r = tree_file_read(check->tree, init, CPIO_PIECE, &text, err);
	if (r < 0 || !strstr(text.items, "run_scripts"))
		return r;
	check->has_boot_scripts = true;
	check_spelling(check);
	for (size_t i = 0; r == 0 && i < COUNT_OF(phases); i++)
		r = check_phase(check, phases[i], err);
	return r;
}
