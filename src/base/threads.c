#include "base/threads.h"

#include <sched.h>
#include <signal.h>

unsigned threads_available(void)
{
	cpu_set_t processors;

	if (sched_getaffinity(0, sizeof(processors), &processors) < 0)
		return THREADS_MAX; /* more of them than the set holds */
	return MIN(CPU_COUNT(&processors), THREADS_MAX);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all, before;
	int r;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	r = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -r;
}

void threads_run(unsigned count, void *(*run)(void *), void *context)
{
	pthread_t threads[THREADS_MAX];
	unsigned started = 0;

	while (started + 1 < MIN(count, THREADS_MAX) &&
	       thread_start(&threads[started], run, context) == 0)
		started++;
	run(context);
	while (started > 0)
		pthread_join(threads[--started], NULL);
}
