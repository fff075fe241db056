/* For LD_PRELOAD: runs the shell command in $MEANWHILE after each pwrite(), as another program
 * might. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
	ssize_t written =
		((__typeof__(pwrite64) *)dlsym(RTLD_NEXT, "pwrite64"))(fd, bytes, size, offset);

	unsetenv("LD_PRELOAD");
	/* NOLINTNEXTLINE(cert-env33-c) */
	if (system(getenv("MEANWHILE")) != 0)
		abort();
	return written;
}
