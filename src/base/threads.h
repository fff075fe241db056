/* Threads and locks. */
#pragma once

#include <pthread.h>

#include "base/scope.h"

#define THREADS_MAX 8

/* The processors that this process may use, from 1 to THREADS_MAX. */
unsigned threads_available(void);

/* Starts a thread that takes no signals. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* Runs `run` on up to `count` threads, the caller's among them, and waits for all of them. */
void threads_run(unsigned count, void *(*run)(void *), void *context);

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void lock_cleanup(pthread_mutex_t **mutex)
{
	if (*mutex)
		pthread_mutex_unlock(*mutex);
}

/* Holds the mutex until the end of the scope. */
#define LOCKED(mutex)                                                                              \
	AUTO(lock) __attribute__((unused)) pthread_mutex_t *locked_ = lock_acquire(mutex)
