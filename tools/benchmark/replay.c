/*
 * replay PLAN OUTPUT SIZE: makes the clone and write calls of a plan and then fsync, and prints the
 * milliseconds that those alone took. A line is "TO SIZE FROM PATH", with "-" for a write.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return 1e3 * (double)time.tv_sec + (double)time.tv_nsec / 1e6;
}

static double replay(char *line, int out)
{
	static const char bytes[8 << 20];
	struct file_clone_range range;
	double took;
	long result;

	range.dest_offset = strtoull(line, &line, 10);
	range.src_length = strtoull(line, &line, 10);
	range.src_offset = strtoull(line, &line, 10);
	line[strcspn(line, "\n")] = '\0';
	range.src_fd = open(line + 1, O_RDONLY);
	took = -now();
	if (strcmp(line, " -") == 0)
		result = pwrite(out, bytes, range.src_length, (off_t)range.dest_offset);
	else
		result = ioctl(out, FICLONERANGE, &range);
	took += now();
	if (result < 0)
		err(1, "%s", line);
	close((int)range.src_fd);
	return took;
}

int main(int argc, char **argv)
{
	FILE *plan = argc == 4 ? fopen(argv[1], "r") : NULL;
	int out = plan ? open(argv[2], O_WRONLY | O_CREAT | O_EXCL, 0600) : -1;
	char line[2 * PATH_MAX];
	double took = 0;

	if (out < 0 || ftruncate(out, strtoll(argv[3], NULL, 10)) < 0)
		err(1, "expected PLAN OUTPUT SIZE");
	while (fgets(line, sizeof(line), plan))
		took += replay(line, out);
	took -= now();
	if (fsync(out) < 0)
		err(1, "%s", argv[2]);
	printf("%f\n", took + now());
	return 0;
}
