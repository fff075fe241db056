#include "save/maker.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/text.h"
#include "copy/copy.h"

/*
 * Gives the name to the spool itself, if that holds just this file. Returns its descriptor, which
 * is borrowed, or a negative errno.
 */
static int data_name_spool(const struct node *node, int folder, const char *leaf)
{
	struct source_file file = { 0 };
	struct node_image room;
	struct stat st;

	if (node->size > 0)
		file = range_first_file(node_data(node, &room));
	if (!file.is_spool || file.stamp.size != node->size || fstat(file.fd, &st) < 0 ||
	    st.st_nlink > 0)
		return -ENOENT;
	return linkat(AT_FDCWD, path_of_fd(file.fd, NULL).text, folder, leaf, AT_SYMLINK_FOLLOW) < 0
		       ? negative_errno()
		       : file.fd;
}

static int write_piece(void *fd, const char *bytes, size_t size)
{
	return io_write(*(int *)fd, bytes, size);
}

/* Fills an empty file, by cloning where that saves anything. `label` is for messages. */
static int data_write(const struct node *node, int fd, const char *label, struct error *err)
{
	struct node_image room;
	struct file_sink sink;
	struct range data;
	int r;

	if (node->size == 0)
		return 0;
	data = node_data(node, &room);
	/* A clone from a spool would save nothing, and would have to wait for the disk. */
	if (data.size < BLOCK_USUAL || data.offset % BLOCK_LEAST != 0 ||
	    range_first_file(data).is_spool)
		return range_read(data, write_piece, &fd, err);
	r = file_sink_init(&sink, label, fd, 0, err);
	return r < 0 ? r
		     : copy_to_file(data.image, data.offset, data.size, &sink,
				    &(struct copy_options){ 0 }, &(struct report){ 0 }, err);
}

struct maker maker_for(struct destination *destination, struct error *err)
{
	return (struct maker){ .destination = destination, .folder = -1, .err = err };
}

void maker_cleanup(struct maker *maker)
{
	fd_cleanup(&maker->folder);
}

/* Returns `r`. A failure that has no message yet gets one that names `name`. */
static int report(const struct maker *maker, const struct tree_name *name, int r)
{
	if (r == 0 || maker->err->code)
		return r;
	return error_cause(maker->err, r, "%s/%s", maker->destination->label, name->path);
}

static int open_folder(const struct maker *maker, const struct tree_name *folder, int flags)
{
	return path_open(maker->destination->root, *folder->path ? folder->path : ".",
			 flags | O_DIRECTORY);
}

static int enter_folder_of(struct maker *maker, const struct tree_name *name)
{
	if (maker->folder_name != name->parent) {
		fd_cleanup(&maker->folder);
		maker->folder = open_folder(maker, name->parent, O_PATH);
		maker->folder_name = name->parent;
	}
	return MIN(maker->folder, 0);
}

/*
 * Returns the mode to set. Set-id bits would now stand for another user than was meant. Root's
 * files lose nothing by becoming the caller's, since those are root's again when the folder is
 * packed.
 */
static int mode_after_chown(const struct maker *maker, const struct node *node, int chowned)
{
	mode_t mode = node->mode & ALLPERMS, set_id = S_ISDIR(node->mode) ? 0 : S_ISUID | S_ISGID;

	if (chowned == 0)
		return (int)mode;
	if (chowned != -EPERM && chowned != -EINVAL)
		return chowned;
	if (node->uid != 0 || node->gid != 0 || mode & set_id)
		maker->destination->skipped_owners++;
	return (int)(mode & ~set_id);
}

static int describe_open(const struct maker *maker, const struct node *node, int fd)
{
	const struct timespec times[2] = { { .tv_sec = node->mtime }, { .tv_sec = node->mtime } };
	int r = mode_after_chown(maker, node, checked(fchown(fd, node->uid, node->gid)));

	if (r >= 0)
		r = checked(fchmod(fd, r));
	return r < 0 ? r : checked(futimens(fd, times));
}

static int describe_named(const struct maker *maker, const struct node *node, const char *leaf)
{
	const struct timespec times[2] = { { .tv_sec = node->mtime }, { .tv_sec = node->mtime } };
	int r = mode_after_chown(
		maker, node,
		checked(fchownat(maker->folder, leaf, node->uid, node->gid, AT_SYMLINK_NOFOLLOW)));

	if (r >= 0 && !S_ISLNK(node->mode))
		r = checked(fchmodat(maker->folder, leaf, r, AT_SYMLINK_NOFOLLOW));
	return r < 0 ? r : checked(utimensat(maker->folder, leaf, times, AT_SYMLINK_NOFOLLOW));
}

static int reuse_folder(const struct maker *maker, const char *leaf)
{
	struct stat st;

	if (fstatat(maker->folder, leaf, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	if (!S_ISDIR(st.st_mode))
		return unlinkat(maker->folder, leaf, 0) < 0
			       ? negative_errno()
			       : checked(mkdirat(maker->folder, leaf, S_IRWXU));
	if ((st.st_mode & S_IRWXU) == S_IRWXU)
		return 0;
	return checked(fchmodat(maker->folder, leaf, (st.st_mode & ALLPERMS) | S_IRWXU,
				AT_SYMLINK_NOFOLLOW));
}

bool maker_has_folder(struct maker *maker, const struct tree_name *name)
{
	AUTO_CLOSE int fd = open_folder(maker, name, O_PATH);

	return fd >= 0;
}

int maker_make_folder(struct maker *maker, const struct tree_name *name)
{
	const char *leaf = path_name(name->path);
	int r = enter_folder_of(maker, name);

	if (r == 0)
		r = checked(mkdirat(maker->folder, leaf, S_IRWXU));
	if (r == -EEXIST)
		r = reuse_folder(maker, leaf);
	return report(maker, name, r);
}

int maker_finish_folder(struct maker *maker, const struct tree_name *name)
{
	AUTO_CLOSE int fd = open_folder(maker, name, O_RDONLY);

	return report(maker, name, fd < 0 ? fd : describe_open(maker, name->node, fd));
}

/* Makes `leaf`, or fails with -EEXIST if it is taken. A failure leaves nothing behind. */
typedef int create_fn(const struct maker *maker, const struct tree_name *name, const char *leaf);

static int create_regular(const struct maker *maker, const struct tree_name *name, const char *leaf)
{
	int fd = data_name_spool(name->node, maker->folder, leaf), r = 0;
	AUTO_CLOSE int copy = -1;

	if (fd < 0 && fd != -EEXIST)
		fd = copy = checked(
			openat(maker->folder, leaf, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;
	if (copy >= 0)
		r = data_write(name->node, copy, name->path, maker->err);
	if (r == 0)
		r = describe_open(maker, name->node, fd);
	if (r == 0 && copy >= 0)
		r = checked(close(fd_take(&copy)));
	if (r < 0)
		unlinkat(maker->folder, leaf, 0);
	return r;
}

static int create_special(const struct maker *maker, const struct tree_name *name, const char *leaf)
{
	const struct node *node = name->node;
	int r = checked(S_ISLNK(node->mode)
				? symlinkat(node->target, maker->folder, leaf)
				: mknodat(maker->folder, leaf, node->mode & S_IFMT, node->rdev));

	if (r < 0)
		return r;
	r = describe_named(maker, node, leaf);
	if (r < 0)
		unlinkat(maker->folder, leaf, 0);
	return r;
}

static int create_link(const struct maker *maker, const struct tree_name *made, const char *leaf)
{
	AUTO_CLOSE int folder = open_folder(maker, made->parent, O_PATH);

	return folder < 0 ? folder
			  : checked(linkat(folder, path_name(made->path), maker->folder, leaf, 0));
}

static int rename_over(int folder, const char *from, const char *to)
{
	int r = checked(renameat(folder, from, folder, to));

	if (r == -EISDIR)
		r = unlinkat(folder, to, AT_REMOVEDIR) < 0
			    ? negative_errno()
			    : checked(renameat(folder, from, folder, to));
	if (r < 0)
		unlinkat(folder, from, 0);
	return r;
}

/* What has the name may be the very source of the new file, or a hard link to one outside. */
static int place(struct maker *maker, const struct tree_name *name, create_fn *create,
		 const struct tree_name *from)
{
	char temporary[sizeof(TEMPORARY_PREFIX) + RANDOM_DIGITS] = TEMPORARY_PREFIX;
	const char *leaf = path_name(name->path);
	int r = enter_folder_of(maker, name);

	if (r == 0)
		r = create(maker, from, leaf);
	if (r != -EEXIST)
		return r;
	r = text_put_random(temporary + sizeof(TEMPORARY_PREFIX) - 1);
	if (r == 0)
		r = create(maker, from, temporary);
	return r < 0 ? r : rename_over(maker->folder, temporary, leaf);
}

int maker_make_file(struct maker *maker, const struct tree_name *name)
{
	int r = place(maker, name, S_ISREG(name->node->mode) ? create_regular : create_special,
		      name);

	if (r != -EPERM || !mode_is_device(name->node->mode))
		return report(maker, name, r);
	maker->destination->skipped_devices++;
	return 0;
}

int maker_make_link(struct maker *maker, const struct tree_name *name, const struct tree_name *made)
{
	if (mode_is_device(name->node->mode) && maker->destination->skipped_devices > 0) {
		maker->destination->skipped_devices++;
		return 0;
	}
	return report(maker, name, place(maker, name, create_link, made));
}
