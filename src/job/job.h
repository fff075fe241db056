/*
 * Everything that vcpio does, other than serving a mount: a request goes in, and a result comes
 * out. A job prints nothing. It changes no file before it knows that it reads none that it writes.
 */
#pragma once

#include "save/stage.h"
#include "tree/compare.h"

/* The code of a failure that is the caller's: a request that makes no sense. */
#define CODE_USAGE "usage"
/* The code of a job that would write a file that it reads, or write one twice. */
#define CODE_CLASH "clash"

/* What the user has asked for. No job changes it, so every attempt starts from the same. */
struct request {
	string_array sources; /* as the user wrote them */
	const char *archive;  /* the finished image that is copied or verified */
	struct rules rules;
	struct layout_options layout;
	bool has_align; /* otherwise a compressed archive gets no padding */

	const char *output, *depfile;
	struct save_options save;
	bool stages;
	struct stage_options stage;

	string_array only; /* the patterns of what is extracted; with none, everything is */
};

/* Where a job's diagnostics and progress go. */
struct env {
	struct diagnostics *diagnostics;
	/* Optional; as in struct copy_options. */
	bool (*proceed)(void *context, uint64_t offset, uint64_t end);
	void *context;
};

enum outcome_state {
	OUTCOME_REFUSED, /* no file has been replaced */
	OUTCOME_SAVED,
	OUTCOME_UNCHANGED,
	OUTCOME_SAVED_NOT_FLUSHED, /* it has its name, but may not be found after a power cut */
};

/* What has become of an output, also after a failure. Zeroed to begin with. */
struct outcome {
	enum outcome_state state;
	char *label;
	struct report report;
	char *private_file; /* what has made it private, or NULL */
	bool keeps_mode;    /* that file is the one that it has replaced */
	char *twins;        /* the folder of --share-with, or NULL */
	uint64_t found_bytes;
	struct stage_outcome stage;
	char *objection; /* if stage has refused the image for what it is: why, without its name */
};

void outcome_cleanup(struct outcome *outcome);

/* write and stage: builds the sources, and starts again if one changes meanwhile. */
int job_save(const struct request *request, const struct env *env, struct outcome *outcome,
	     struct error *err);
/* Fails on a mistake in the options, the sources or the output that job_save() would meet first. */
int job_check(const struct request *request, struct error *err);
/* cp: the output may be a folder. */
int job_copy(const struct request *request, const struct env *env, struct outcome *outcome,
	     struct error *err);

/* What a drop-in has read: names that go into the archive as they are given. */
struct given {
	const char *label;
	struct stat st; /* of the file that `bytes` came from */
	byte_array bytes;
	bool is_kernel_list; /* otherwise it has paths, each ended by `separator` */
	char separator;
	bool appends;
};

int job_generate(const struct request *request, const struct given *given, const struct env *env,
		 struct outcome *outcome, struct error *err);

/* What the kernel hooks do to the images of a generator, which are the request's sources. */
struct restage_request {
	string_array overlays;
	bool shares;
	const char *obstacle; /* what the caller knows against sharing, or NULL */
	const char *raw;      /* if this image is raw, pack even without overlays; or NULL */
};

/* The state is OUTCOME_REFUSED, with no failure, if the images stay as they are. */
struct restage_outcome {
	struct outcome outcome;
	bool is_shared;
	char *obstacle; /* why sharing was wanted, but is not done; or NULL */
	const char *obstacle_code;
};

/* Shares the images' blocks with the installed files, or else packs them as they were packed. */
int job_restage(const struct request *request, const struct restage_request *restage,
		const struct env *env, struct restage_outcome *result, struct error *err);

/* Each problem is a diagnostic. Fails only if the image or the sources cannot be read. */
int job_verify(const struct request *request, const struct env *env, struct error *err);

/* The rest need a request that flattens. */

/* Writes the file that `name` leads to into a descriptor. */
int job_cat(const struct request *request, const char *name, int fd, const struct env *env,
	    struct error *err);
/* Compares the trees of the request's two sources. */
int job_diff(const struct request *request, const struct differ *differ, const struct env *env,
	     struct error *err);
/* Into the output, a folder. No symlink in it is ever followed, and no file written through. */
int job_extract(const struct request *request, const struct env *env, struct error *err);
