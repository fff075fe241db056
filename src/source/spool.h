/*
 * A private file without a name, for bytes that lie nowhere else: what has been unpacked, or has
 * come through a pipe. It is filled by one thread, and is an image once it is finished.
 */
#pragma once

#include "image/image.h"

/* The names under which a file is prepared before it is published begin like this. */
#define TEMPORARY_PREFIX ".vcpio-tmp-"

/* Where spools go. With a zeroed rule, that is $TMPDIR. */
struct spool_rule {
	const char *folder; /* is used if a file there can share blocks; may be NULL */
	bool insists;       /* on `folder`, whether it can or not */
	/* Without `folder`, the nearest writable one from `near`, or the source, is used. */
	bool goes_above_source;
	const char *near;
	/* Up to `solos_max` large files get a spool each here, which extract has only to name. */
	const char *solo_folder;
	size_t solos_max;
};

/* Must not be moved. */
struct spool {
	struct file_image file;
	uint64_t block;
	uint64_t size; /* so far */
	bool ends_with_large_file, is_in_tmpdir;
	char *buffer; /* has the last `buffered` bytes */
	size_t buffered;
	char *label;
};

/* `source` is the canonical path of what it is for, or NULL. */
int spool_new(const struct spool_rule *rule, const char *source, struct spool **result,
	      struct error *err);
/* A spool for a single file, in the rule's solo_folder; NULL if there can be none. */
struct spool *spool_new_solo(const struct spool_rule *rule);
void spool_free(struct spool *spool);
DEFINE_AUTO(spool, spool_free)

int spool_append(struct spool *spool, const char *bytes, size_t size, struct error *err);
/* Before each file of several, so that it can share its blocks. */
int spool_make_way(struct spool *spool, uint64_t size, struct error *err);
int spool_finish(struct spool *spool, struct error *err);

/* An empty file in `folder` that has no name, or a negative errno. */
int unnamed_create(const char *folder);
/* An empty file in `folder` that has no name yet but can be given one, or a negative errno. */
int unnamed_create_linkable(const char *folder);
/* False also if cloning cannot be tried, as in a folder that may not be written. */
bool folder_refuses_clones(const char *folder);
