#include "extract/data.h"

#include <fcntl.h>

#include "base/io.h"
#include "copy/copy.h"

int data_name_spool(const struct node *node, int folder, const char *leaf)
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

/* A clone from a spool would save nothing, and would have to wait for the disk. */
static bool is_worth_cloning(struct range data)
{
	return data.size >= BLOCK_USUAL && data.offset % BLOCK_LEAST == 0 &&
	       !range_first_file(data).is_spool;
}

int data_write(const struct node *node, int fd, const char *label, struct error *err)
{
	struct node_image room;
	struct file_sink sink;
	struct range data;
	int r;

	if (node->size == 0)
		return 0;
	data = node_data(node, &room);
	if (!is_worth_cloning(data))
		return range_read(data, write_piece, &fd, err);
	r = file_sink_init(&sink, label, fd, 0, err);
	return r < 0 ? r
		     : copy_to_file(data.image, data.offset, data.size, &sink,
				    &(struct copy_options){ 0 }, &(struct report){ 0 }, err);
}
