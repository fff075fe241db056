/* A thread that frees what hosts have not used for a while: snapshots, generations and pages. */
#pragma once

#include "mount/host.h"

typedef ARRAY(struct host *) host_array;

/* Starts zeroed, but for the lock and the condition. */
struct idle {
	pthread_t thread;
	bool has_thread;
	atomic_size_t weight; /* of the hosts below, and of those that a round has taken */

	pthread_mutex_t lock; /* of the rest; taken after a host's */
	pthread_cond_t changed;
	host_array in_use;
	bool is_ending;
};

int idle_start(struct server *server, struct error *err);
void idle_stop(struct idle *idle);
/* To be called after a request that may have built something for the host. */
void idle_note_use(struct idle *idle, struct host *host);
/* To be called after a file was closed and the request answered. */
void idle_note_close(struct server *server, struct host *host);
