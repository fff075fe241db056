/* The entries of a tar, one after another. The only user of libarchive. */
#pragma once

#include <sys/stat.h>

#include "format/sniff.h"

/* Its strings last until the next entry. */
struct tar_entry {
	const char *name;
	const char *first_name; /* if it is a hard link; then only `size` tells anything */
	const char *target;     /* of a symlink */
	mode_t mode;
	int64_t uid, gid, mtime, size;
	dev_t rdev;
	bool is_capable;
	bool is_in_place; /* its data lies in the file as it is */
	uint64_t offset;  /* of data that is in place */
};

struct tar_options {
	struct cpio_input input; /* what it borrows must outlast the reader */
	bool is_compressed;
	bool may_lack_end; /* a digest vouches for it; umoci 0.4 leaves out the last NULs */
	/* Optional, for a compressed tar: is given all of its unpacked bytes. */
	int (*tap)(void *context, const char *bytes, size_t size);
	void *context;
};

struct tar_reader;

/* Failures, here and later, go to `err`, and do not name the tar. */
int tar_reader_new(const struct tar_options *options, struct tar_reader **result,
		   struct error *err);
void tar_reader_free(struct tar_reader *reader);
DEFINE_AUTO(tar_reader, tar_reader_free)

/* entry->name is NULL at the end, which is then known to be whole. */
int tar_reader_next(struct tar_reader *reader, struct tar_entry *entry);
/* The next `size` bytes of the entry's data. */
int tar_reader_read(struct tar_reader *reader, char *bytes, size_t size);
