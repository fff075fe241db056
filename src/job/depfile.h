/*
 * --depfile: a rule for make or ninja that says what an archive is made of. It is written after the
 * archive. Until then the archive is backdated, so that a run that ends between the two is
 * repeated.
 */
#pragma once

#include "job/build.h"

struct depfile {
	struct target target;
	const struct target *output; /* borrowed; as it was before it was replaced */
	char *text;
	size_t size;
};

#define DEPFILE_INIT                                                                               \
	{                                                                                          \
		.target = TARGET_INIT                                                              \
	}

/* Fails if it is not going to be possible to write it. */
int depfile_open(struct depfile *depfile, const char *path, const struct target *output,
		 struct error *err);
int depfile_compose(struct depfile *depfile, const struct builder *builder, const struct tree *tree,
		    struct error *err);
/* Then makes the archive newer than its inputs, unless one has changed since it was read. */
int depfile_save(const struct depfile *depfile, const struct tree *tree,
		 const struct save_options *save, struct error *err);
void depfile_cleanup(struct depfile *depfile);

/* Whether an open file has the form of such a rule, and nothing else. */
bool depfile_is_rule(int fd);
