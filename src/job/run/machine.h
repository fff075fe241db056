/* The steps of job_run(): choosing the kernel, starting QEMU, and talking to the guest. */
#pragma once

#include "check/kernel.h"
#include "job/run/run.h"

struct boot_kernel {
	char *path;
	char *modules; /* a folder for --kmoddir that lies near it, or NULL */
	struct kernel facts;
};

/* `given` is the value of --kernel, or NULL. */
int boot_kernel_find(const char *given, const struct rules *rules, struct boot_kernel *kernel,
		     struct error *err);
void boot_kernel_cleanup(struct boot_kernel *kernel);

enum port {
	PORT_CONSOLE, /* QEMU's own messages go there too */
	PORT_OUTPUT,  /* ttyS1 */
	PORT_ERRORS,  /* ttyS2 */
	PORT_CONTROL, /* ttyS3 */
	PORT_COUNT,
};

/* One end of a socket for each of the guest's serial ports. */
struct ports {
	int fds[PORT_COUNT];
};

#define PORTS_INIT                                                                                 \
	{                                                                                          \
		.fds = { -1, -1, -1, -1 }                                                          \
	}

void ports_cleanup(struct ports *ports);

struct machine {
	const struct run_request *run;
	const struct boot_kernel *kernel;
	int archive;
	uint64_t unpacked_size; /* about what the archive takes in the guest's memory */
};

/* Fails if there is no QEMU for this kernel. */
int qemu_find(const struct boot_kernel *kernel, char path[PATH_MAX], struct error *err);
/* It runs until run_stop_qemu(), or until this thread ends. */
int qemu_start(const char *path, const struct machine *machine, struct ports *ports,
	       struct error *err);

/* Serves the guest until it has given its status, has died, or has run out of time. */
int relay_run(const struct ports *ports, const char *token, const struct run_request *run,
	      const struct run_terminal *terminal, struct run_outcome *outcome, struct error *err);
