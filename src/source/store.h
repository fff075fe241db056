/*
 * Where the data of the files in a container lies: in the container itself, in a spool, or in
 * twins. All of those are one image, so that an offset is enough to find any file.
 */
#pragma once

#include "base/table.h"
#include "source/twin.h"

/* Must not be moved while anything points to its `data`. */
struct store {
	struct joined_image data; /* the container first; complete once the store is finished */
	struct spool *spool;      /* NULL until it is needed */
	size_t spool_piece;
	ARRAY(struct spool *) solos; /* the spools of one file each */
	ARRAY(const struct stamp *) twins;
	struct table differing; /* the candidates that were no twins, by stamp and offset */
	struct arena arena;
};

void store_cleanup(struct store *store);
/* Adds all of an image, which it borrows, and sets *offset to where that is in store->data. */
int store_add_image(struct store *store, const struct image *image, uint64_t *offset,
		    struct error *err);
/* Whether the file at `offset` has been compared with this candidate, and differs from it. */
bool store_differs(const struct store *store, uint64_t offset, const struct stamp *candidate);

/* Fills a store with files that go by only once. */
struct storer {
	struct store *store;
	const struct recipe *recipe;
	const char *source; /* as for spool_new() */

	/* Of the file in hand. */
	uint64_t size;
	struct spool *spool; /* NULL while the candidate has the same bytes */
	uint64_t start;      /* in `spool` */
	struct candidate candidate;
	bool has_given_up; /* on the candidate */
};

int storer_init(struct storer *storer, struct store *store, const struct image *container,
		const struct source_file *file, const struct recipe *recipe, struct error *err);
void storer_cleanup(struct storer *storer);

int storer_begin_file(struct storer *storer, const char *name, uint64_t size, struct error *err);
int storer_append(struct storer *storer, const char *bytes, size_t size, struct error *err);
/* Sets *offset to where the file is in store->data. */
int storer_end_file(struct storer *storer, uint64_t *offset, struct error *err);
int storer_finish(struct storer *storer, struct error *err);
