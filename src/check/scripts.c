/*
 * The boot scripts of Debian's initramfs-tools. For each phase that has a folder, its /init sources
 * the file ORDER there, which runs the scripts. mkinitramfs writes those files.
 */
#include <stdio.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"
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
	const struct cpio_input *input;
	struct unpacked *unpacked;
	bool minds_disabled;
	struct findings *findings;
	struct error *err;
};

bool verify_wants_text(const char *name)
{
	name = path_name(name);
	return strcmp(name, ORDER) == 0 || strcmp(name, "init") == 0;
}

/* Sets *text to a new string with the file's first piece, or to NULL if that was not kept. */
static int read_text(const struct checker *checker, const struct inode *file, char **text)
{
	const struct content *content = unpacked_content(checker->unpacked, file);
	const struct cpio_input *input = checker->input;
	size_t size = MIN(file->node->size, CPIO_PIECE);

	if (content->is_examined && !content->text && size > 0)
		return 0;
	*text = content->text ? strdup(content->text) : calloc(1, size + 1);
	if (!*text)
		return error_memory(checker->err);
	if (content->text || size == 0)
		return 0;
	return input->read(input->context, *text, size, content->offset, checker->err);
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
	struct program program;
	int r;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = unpacked_find_file(checker->unpacked, path);
	if (!file || strcmp(name, ORDER) == 0)
		return 0;
	if (mode_is_executable(file->node->mode) && (is_named || !names))
		return verify_command(checker->input, checker->unpacked, path, checker->findings,
				      checker->err);
	r = unpacked_examine(checker->input, checker->unpacked, file, &program,
			     (char[PATH_MAX]){ 0 }, checker->err);
	if (r < 0)
		return r;
	if (is_named)
		findings_warn(checker->findings, path + 1, "%s is not executable, so it never runs",
			      path);
	else if (names && (mode_is_executable(file->node->mode) ||
			   (checker->minds_disabled && !program.is_unknown)))
		findings_warn(checker->findings, path + 1,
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
	bool is_plain = text && order->node->size <= CPIO_PIECE && !strchr(text, '*');

	if (r < 0)
		return r;
	if (text && (strchr(text, '\r') || text_starts_with(text, "\xef\xbb\xbf"))) {
		findings_warn(checker->findings, path + 1,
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
	struct rootfs *fs = &checker->unpacked->fs;
	char path[PHASE_PATH_MAX], order_path[PHASE_PATH_MAX + sizeof(ORDER)];
	struct dentry *folder = &fs->root;
	const struct inode *order;

	snprintf(path, sizeof(path), "/scripts/%s", phase);
	snprintf(order_path, sizeof(order_path), "%s/" ORDER, path);
	if (rootfs_follow(fs, &folder, path, strlen(path), NULL) < 0 || !dentry_is(folder, S_IFDIR))
		return 0;
	order = unpacked_find_file(checker->unpacked, order_path);
	if (order)
		return check_folder(checker, path, folder, order);
	findings_warn(checker->findings, path + 1,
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
	struct rootfs *fs = &checker->unpacked->fs;
	struct dentry *scripts = rootfs_child(fs, &fs->root, "scripts");

	if (!dentry_is(scripts, S_IFDIR))
		return;
	for (struct dentry *name = scripts->inode->first; name; name = name->next)
		if (dentry_is(name, S_IFDIR) && looks_like_phase(name->name) &&
		    !rootfs_child(fs, name, ORDER))
			findings_warn(
				checker->findings, "scripts",
				"/scripts/%s is no phase of Debian's /init, so nothing in it runs",
				name->name);
}

int verify_scripts(const struct cpio_input *input, struct unpacked *unpacked, bool minds_disabled,
		   struct findings *findings, struct error *err)
{
	struct checker checker = { .input = input,
				   .unpacked = unpacked,
				   .minds_disabled = minds_disabled,
				   .findings = findings,
				   .err = err };
	const struct inode *init = unpacked_find_file(unpacked, "/init");
	AUTO_FREE char *text = NULL;
	int r = init ? read_text(&checker, init, &text) : 0;

	if (r < 0 || !text || !strstr(text, "run_scripts"))
		return r;
	check_spelling(&checker);
	for (size_t i = 0; r == 0 && i < COUNT_OF(phases); i++)
		r = check_phase(&checker, phases[i]);
	return r;
}
