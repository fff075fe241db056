/* The front process of `vcpio exec`: it passes signals on, and ends as the command does. */
#include "cli/exec/exec.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/terminal.h"

/* What a terminal sends to the whole process group has reached the command by itself. */
static bool is_for_command(const struct signalfd_siginfo *info, pid_t supervisor)
{
	int number = (int)info->ssi_signo;

	if (number == SIGCHLD || (pid_t)info->ssi_pid == supervisor)
		return false;
	if (info->ssi_code != SI_KERNEL)
		return true;
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) == getpid();
	return number == SIGALRM;
}

static int relay(int channel, const sigset_t *all, pid_t supervisor, int *status)
{
	AUTO_CLOSE int signals = signalfd(-1, all, SFD_CLOEXEC);

	if (signals < 0)
		return negative_errno();
	for (;;) {
		struct pollfd fds[] = { { .fd = channel, .events = POLLIN },
					{ .fd = signals, .events = POLLIN } };
		struct signalfd_siginfo info;

		if (TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), -1)) < 0)
			return negative_errno();
		if (fds[0].revents)
			return recv(channel, status, sizeof(*status), 0) == sizeof(*status)
				       ? MIN(*status, 0)
				       : -EPIPE;
		if (TEMP_FAILURE_RETRY(read(signals, &info, sizeof(info))) < 0)
			return negative_errno();
		if (is_for_command(&info, supervisor))
			send(channel, &info.ssi_signo, sizeof(info.ssi_signo), MSG_NOSIGNAL);
	}
}

/* Opens standard error again. A socket cannot be, and there the exit status has to do. */
static void restore_errors(int errors)
{
	AUTO_CLOSE int fd = open(path_of_fd(errors, NULL).text,
				 O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0)
		dup2(fd, STDERR_FILENO);
}

/* Sets *status as waitpid() would. Closes this process's descriptors, and blocks its signals. */
static int run(char **argv, int *status, struct error *err)
{
	AUTO_CLOSE int errors = -1, channel = -1;
	sigset_t all, before;
	pid_t supervisor;
	int ends[2], r;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot start the supervisor");
	channel = ends[0];
	supervisor = fork();
	if (supervisor == 0)
		supervisor_run(argv, ends[1], &before);
	fd_cleanup(&ends[1]);
	if (supervisor < 0)
		return error_errno(err, "cannot start the supervisor");
	/*
	 * Whoever reads from the command should see the end when the command closes it. O_PATH
	 * keeps a way back to the stream of errors without holding it open.
	 */
	errors = open(path_of_fd(STDERR_FILENO, NULL).text, O_PATH | O_CLOEXEC);
	io_detach(channel, errors);
	r = relay(channel, &all, supervisor, status);
	if (r == 0)
		return 0;
	restore_errors(errors);
	if (r == -EPIPE)
		return error_cause(err, r, "the supervisor has gone");
	return error_cause(err, r, "cannot supervise %s", argv[0]);
}

/* A shell treats a death by Ctrl-C differently from a status of 130. */
static int end_like(int status)
{
	sigset_t one;

	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(WTERMSIG(status), SIG_DFL);
	raise(WTERMSIG(status));
	sigemptyset(&one);
	sigaddset(&one, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	return EXIT_SIGNALLED + WTERMSIG(status);
}

int command_exec(const struct line *line)
{
	AUTO_FREE char **argv = calloc(line->operands.count + 1, sizeof(*argv));
	AUTO(error) struct error err = { 0 };
	int status = 0, r;

	if (line->operands.count == 0) {
		exit_usage("exec", "expected a command");
		return EXIT_EXEC_FAILED;
	}
	if (argv)
		memcpy(argv, line->operands.items, line->operands.count * sizeof(*argv));
	r = argv ? run(argv, &status, &err) : error_memory(&err);
	if (r == 0)
		return end_like(status);
	exit_with("exec", r, &err);
	return EXIT_EXEC_FAILED;
}
