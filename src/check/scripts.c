/*
 * The boot scripts of Debian's initramfs-tools. For each phase that has a folder, its /init sources
 * the file ORDER there, which runs the scripts. mkinitramfs writes those files.
 */
#include <elf.h>
#include <stdio.h>
#include <string.h>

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

struct checker {
	struct check *check;
	struct rootfs *fs;
	struct error *err;
};

static const struct inode *find_file(const struct checker *checker, const char *path)
{
	const struct dentry *file = rootfs_find_file(checker->fs, path);

	return file ? file->inode : NULL;
}

/* Sets *text to a new string with the start of the file. */
static int read_text(const struct checker *checker, const struct inode *file, char **text)
{
	byte_array bytes = { 0 };
	int r = tree_file_read(checker->check->tree, file, CPIO_PIECE, &bytes, checker->err);

	*text = bytes.items;
	return r;
}

/* The hash of the last component of each word outside comments. Takes the text apart. */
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
static int check_script(const struct checker *checker, const char *folder, const char *name,
			const struct table *names)
{
	bool is_named = names && set_has(names, hash_string(name, 0));
	char path[PHASE_PATH_MAX + NAME_MAX + 1];
	const struct inode *file;
	struct binary binary = { 0 };
	int r;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = find_file(checker, path);
	if (!file || strcmp(name, ORDER) == 0)
		return 0;
	if (mode_is_executable(file->node->mode) && (is_named || !names))
		return check_script_starts(checker->check, path, checker->err);
	r = tree_file_examine(checker->check->tree, file, false, &binary, checker->err);
	if (r < 0)
		return r;
	if (is_named)
		diagnose_warning(checker->check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
				 "%s is not executable, so it never runs", path);
	else if (names && (mode_is_executable(file->node->mode) ||
			   (checker->check->minds_disabled_scripts && !binary.program.is_unknown)))
		diagnose_warning(checker->check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
				 "%s is not in its folder's " ORDER ", so it never runs; " ADVICE,
				 path);
	return 0;
}

static int check_folder(const struct checker *checker, const char *path,
			const struct dentry *folder, const struct inode *order)
{
	AUTO(table) struct table names = { 0 };
	AUTO_FREE char *text = NULL;
	int r = read_text(checker, order, &text);
	bool is_plain = r == 0 && order->node->size <= CPIO_PIECE && !strchr(text, '*');

	if (r < 0)
		return r;
	if (strchr(text, '\r') || text_starts_with(text, "\xef\xbb\xbf")) {
		diagnose_warning(checker->check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
				 "%s/" ORDER
				 " has CRLF or a byte order mark, which the shell takes for "
				 "part of a name; convert it with dos2unix",
				 path);
		return 0;
	}
	if (is_plain && gather_names(text, &names) < 0)
		return error_memory(checker->err);
	for (const struct dentry *name = folder->inode->first; r == 0 && name; name = name->next)
		if (name->inode)
			r = check_script(checker, path, name->name, is_plain ? &names : NULL);
	return r;
}

static int check_phase(const struct checker *checker, const char *phase)
{
	struct rootfs *fs = checker->fs;
	char path[PHASE_PATH_MAX], order_path[PHASE_PATH_MAX + sizeof(ORDER)];
	struct dentry *folder = &fs->root;
	const struct inode *order;

	snprintf(path, sizeof(path), "/scripts/%s", phase);
	snprintf(order_path, sizeof(order_path), "%s/" ORDER, path);
	if (rootfs_follow(fs, &folder, path, strlen(path), NULL) < 0 || !dentry_is(folder, S_IFDIR))
		return 0;
	order = find_file(checker, order_path);
	if (order)
		return check_folder(checker, path, folder, order);
	diagnose_warning(checker->check->diagnostics, CODE_BOOT_SCRIPT, path + 1,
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
static void check_spelling(const struct checker *checker)
{
	struct rootfs *fs = checker->fs;
	struct dentry *scripts = rootfs_child(fs, &fs->root, "scripts");

	if (!dentry_is(scripts, S_IFDIR))
		return;
	for (struct dentry *name = scripts->inode->first; name; name = name->next)
		if (dentry_is(name, S_IFDIR) && looks_like_phase(name->name) &&
		    !rootfs_child(fs, name, ORDER))
			diagnose_warning(
				checker->check->diagnostics, CODE_BOOT_SCRIPT, "scripts",
				"/scripts/%s is no phase of Debian's /init, so nothing in it runs",
				name->name);
}

int check_scripts(struct check *check, struct error *err)
{
	struct checker checker = { .check = check, .fs = &check->tree->fs, .err = err };
	const struct inode *init = find_file(&checker, "/init");
	struct binary binary = { 0 };
	AUTO_FREE char *text = NULL;
	int r = init ? tree_file_examine(check->tree, init, false, &binary, err) : 0;

	if (r < 0 || !init || binary.program.machine != EM_NONE)
		return r;
	r = read_text(&checker, init, &text);
	if (r < 0 || !strstr(text, "run_scripts"))
		return r;
	check_spelling(&checker);
	for (size_t i = 0; r == 0 && i < COUNT_OF(phases); i++)
		r = check_phase(&checker, phases[i]);
	return r;
}
