#include "base/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/io.h"

#define OUTPUT_MAX GIB
#define COMPLAINT_MAX 400

static bool is_changed(const char *variable, const char *const *changes)
{
	for (; changes && *changes; changes++) {
		size_t length = strcspn(*changes, "=");

		if (strncmp(variable, *changes, length) == 0 &&
		    (!(*changes)[length] || variable[length] == '='))
			return true;
	}
	return false;
}

static int make_environment(const char *const *changes, string_array *environment)
{
	for (char **variable = environ; *variable; variable++)
		if (!is_changed(*variable, changes) && array_push(environment, *variable) < 0)
			return -ENOMEM;
	for (; changes && *changes; changes++)
		if (strchr(*changes, '=') && array_push(environment, *changes) < 0)
			return -ENOMEM;
	return array_push(environment, NULL);
}

/* Returns a positive errno, as the functions that it calls do. */
static int add_actions(const struct child *child, posix_spawn_file_actions_t *actions)
{
	int r = child->folder ? posix_spawn_file_actions_addchdir_np(actions, child->folder) : 0;

	for (int fd = 0; r == 0 && fd <= STDERR_FILENO; fd++)
		if (child->streams[fd] < 0)
			r = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
		else if (child->streams[fd] != fd)
			r = posix_spawn_file_actions_adddup2(actions, child->streams[fd], fd);
	return r;
}

int child_start(const struct child *child, pid_t *pid)
{
	AUTO(array) string_array environment = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int r = make_environment(child->environment, &environment);

	if (r < 0)
		return r;
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	r = add_actions(child, &actions);
	if (r == 0)
		r = posix_spawnp(pid, child->arguments[0], &actions, &attributes,
				 (char **)child->arguments, (char **)environment.items);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

int child_wait(pid_t pid)
{
	int status;

	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? W_EXITCODE(UINT8_MAX, 0) : status;
}

static int check_status(const char *program, int status, const char *complaint, struct error *err)
{
	if (WIFSIGNALED(status))
		return error_set(err, -EIO, "%s was killed by signal %d", program,
				 WTERMSIG(status));
	if (WEXITSTATUS(status) != 0)
		return error_set(err, -EIO, "%s failed with status %d%s%s", program,
				 WEXITSTATUS(status), *complaint ? ": " : "", complaint);
	return 0;
}

/* Makes one line of the start of a file. */
static void read_complaint(int fd, char complaint[COMPLAINT_MAX + 1])
{
	size_t size = COMPLAINT_MAX;

	if (io_read_up_to(fd, complaint, &size, 0) < 0)
		size = 0;
	while (size > 0 && complaint[size - 1] == '\n')
		size--;
	complaint[size] = '\0';
	for (char *end = complaint; (end = strchr(end, '\n'));)
		*end = ' ';
}

/* Complaints go to a file, since a second pipe could fill while the first is being read. */
int child_output(const char *const *arguments, byte_array *output, struct error *err)
{
	AUTO_CLOSE int complaints = memfd_create("vcpio", MFD_CLOEXEC);
	struct child child = { .arguments = arguments,
			       .environment = (const char *[]){ "LC_ALL=C", "COLUMNS", NULL },
			       .folder = "/" };
	char complaint[COMPLAINT_MAX + 1];
	int ends[2], status, r;
	pid_t pid = 0;

	if (complaints < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot run %s", arguments[0]);
	memcpy(child.streams, (int[]){ -1, ends[1], complaints }, sizeof(child.streams));
	r = child_start(&child, &pid);
	close(ends[1]);
	if (r < 0) {
		close(ends[0]);
		return r == -ENOENT ? error_set(err, -ENOPKG, "needs the program %s; install it",
						arguments[0])
				    : error_cause(err, r, "cannot run %s", arguments[0]);
	}
	r = io_read_all(ends[0], output, OUTPUT_MAX);
	close(ends[0]);
	status = child_wait(pid);
	if (r < 0)
		return error_cause(err, r, "cannot read the output of %s", arguments[0]);
	read_complaint(complaints, complaint);
	return check_status(arguments[0], status, complaint, err);
}
