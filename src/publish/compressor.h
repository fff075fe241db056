/* A compressor as a child process. */
#pragma once

#include <pthread.h>

#include "publish/compress.h"

struct compressor_run {
	const char *program;
	pid_t pid;
	int input; /* write the plain bytes here */
	int output, destination;
	pthread_t pump;
	uint64_t size; /* of the output, once finished */
	int pump_result;
};

/* What the child writes goes to `destination`. After success, compressor_finish() must follow. */
int compressor_start(struct compressor_run *run, const struct compression *compression,
		     int destination, struct error *err);
/* `fed` is how writing the input went. Returns the failure that explains the others. */
int compressor_finish(struct compressor_run *run, int fed, const char *label, struct error *err);
