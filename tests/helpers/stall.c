/*
 * stall FILE SECONDS COMMAND...: fills FILE with a's, and overwrites it with b's in one write(),
 * which stands still halfway for that long. COMMAND starts meanwhile, and gives the exit status.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Larger than any piece that the kernel faults in at once. */
#define HALF ((size_t)4 << 20)

static char whole[2 * HALF] __attribute__((aligned(1 << 16)));
static int file;

static void *overwrite(void *bytes)
{
	if (pwrite(file, bytes, sizeof(whole), 0) != sizeof(whole))
		err(1, "cannot overwrite");
	return NULL;
}

int main(int argc, char **argv)
{
	char *bytes = mmap(NULL, sizeof(whole), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	struct uffdio_register late = { .range = { .start = (size_t)bytes + HALF, .len = HALF },
					.mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_copy rest = { .dst = late.range.start, .src = (size_t)whole, .len = HALF };
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC), status;
	struct uffd_msg fault;
	pthread_t writer;
	pid_t command;

	if (argc < 4 || bytes == MAP_FAILED ||
	    ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) < 0 ||
	    ioctl(faults, UFFDIO_REGISTER, &late) < 0)
		err(1, "needs three arguments and userfaultfd");
	file = open(argv[1], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	overwrite(memset(whole, 'a', sizeof(whole)));
	memset(whole, 'b', HALF);
	if (pthread_create(&writer, NULL, overwrite, memset(bytes, 'b', HALF)) != 0 ||
	    read(faults, &fault, sizeof(fault)) < 0 ||
	    posix_spawnp(&command, argv[3], NULL, NULL, argv + 3, environ) != 0)
		errx(1, "cannot start");
	sleep(strtol(argv[2], NULL, 10));
	if (ioctl(faults, UFFDIO_COPY, &rest) < 0 || waitpid(command, &status, 0) < 0)
		err(1, "cannot go on");
	pthread_join(writer, NULL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
