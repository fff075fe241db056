/*
 * One archive of a mount, and the state of the names round it. Host 0 is that of the sources on the
 * command line: it is the mount's root or, under --each, what the other hosts build on.
 */
#pragma once

#include "mount/live/named_snapshot.h"
#include "mount/node.h"

struct host {
	uint64_t number;
	struct source child;             /* zeroed for host 0 */
	struct live *live;               /* NULL for a host 0 without sources */
	struct named_snapshot *snapshot; /* NULL without reflink/ */
	atomic_uint_fast64_t read_bytes, shared_bytes, written_bytes;

	pthread_mutex_t lock;  /* of the rest; never held while a source is looked at */
	struct table archives; /* the generations that the kernel knows, by node id */
	size_t opens;          /* of those */
	size_t awaited;        /* lookups that no open has followed yet */
	uint64_t entries;      /* at the last lookup */
	int64_t last_use;
	bool is_in_use; /* idle.c has it on its list */
	size_t weight;  /* its part of that list's */
	struct error last_failure;
};

/* A host lasts as long as the mount, so that its next generation is always a later one. */
struct hosts {
	pthread_mutex_t lock;
	ARRAY(struct host *) all; /* by their numbers */
	struct table by_name;
	bool has_told_of_limit;
};

/* Loads the sources on the command line, and makes host 0 of them. */
int host_add_first(struct server *server, struct error *err);
/* That of a child of --each. Loads nothing. Returns a negative errno. */
int host_find_or_add(struct server *server, const char *name, struct host **result);
struct host *host_of(struct server *server, fuse_ino_t id);

void hosts_remove_snapshots(struct hosts *hosts);
void hosts_cleanup(struct hosts *hosts);

/*
 * Logs why a request for this generation failed, unless that was the last thing logged, and
 * cleans `err` up. Returns the errno for the caller.
 */
int host_note_failure(const struct server *server, struct host *host,
		      const struct generation *generation, struct error *err);
