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
	size_t opens;          /* files and requests that use any of those generations */
	size_t awaited;        /* lookups that no open has followed yet */
	uint64_t entries;      /* at the last lookup */
	int64_t last_use;
	bool is_in_use; /* it is on the idle thread's list */
	size_t weight;  /* its part of the weight in `struct idle` */
	struct error last_failure;
	struct diagnostics findings; /* of the last check of its image */
	uint64_t checked;            /* the generation that those are about, or 0 */
};

typedef ARRAY(struct host *) host_array;

/* A host lasts as long as the mount, so that its next generation is always a later one. */
struct hosts {
	pthread_mutex_t lock;
	host_array all; /* by their numbers */
	struct table by_name;
	bool has_told_of_limit;
};

/* A thread that frees what hosts have not used for a while: snapshots, generations and pages. */
struct idle {
	pthread_t thread;
	bool has_thread;
	atomic_size_t weight; /* of the hosts in `in_use`, and of those that a round has taken */

	pthread_mutex_t lock; /* of the rest; taken after a host's */
	pthread_cond_t changed;
	host_array in_use;
	bool is_ending;
};

/* Makes the host for a child of --each or, given NULL, loads the common sources as host 0. */
int host_add(struct server *server, const char *name, struct error *err);
/* Gives the host for a child of --each. Loads nothing. Returns a negative errno. */
int host_find_or_add(struct server *server, const char *name, struct host **result);
struct host *host_of(struct server *server, fuse_ino_t id);

int hosts_start_idle_thread(struct server *server, struct error *err);
/* Ends the idle thread, and removes the snapshots from the disk. */
void hosts_stop(struct server *server);
void hosts_cleanup(struct hosts *hosts);

static inline fuse_ino_t host_node_id(const struct host *host, enum node_kind kind,
				      const struct generation *generation)
{
	return id_in_host(NODE_ID(kind, generation->number), host->number);
}

/* Counts a lookup of the archive's name, and sets *id to the current generation's node. */
int host_enter(struct server *server, fuse_ino_t *id);
void host_forget(struct server *server, fuse_ino_t id, uint64_t count);

/* Lends a node's generation until host_end_use(). NULL if it was dropped and is out of date. */
struct generation *host_begin_use(struct server *server, struct host *host, fuse_ino_t id);
void host_end_use(struct server *server, struct host *host, fuse_ino_t id);
/* The generation of a node that is in use, as that of an open file is. */
struct generation *host_generation(struct host *host, fuse_ino_t id);

/* To be called after a request that may have built something for the host. */
void host_note_use(struct server *server, struct host *host);
void host_note_open(struct host *host);
/* To be called after a file was closed and the request answered. */
void host_note_close(struct server *server, struct host *host);

/*
 * Logs why a request for this generation failed, unless that was the last thing logged, and
 * cleans `err` up. Returns the errno for the caller.
 */
int host_note_failure(const struct server *server, struct host *host,
		      const struct generation *generation, struct error *err);
