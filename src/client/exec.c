/* The front process. */
#include "client/exec.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/io.h"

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

static int relay(int channel, int signals, pid_t supervisor, int *status)
{
	for (;;) {
		struct pollfd fds[] = { { channel, POLLIN }, { signals, POLLIN } };
		struct signalfd_siginfo info;

		if (TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), -1)) < 0)
			return negative_errno();
		if (fds[0].revents)
			return recv(channel, status, sizeof(*status), 0) == sizeof(*status)
				       ? 0
				       : -EPIPE;
		if (read(signals, &info, sizeof(info)) == sizeof(info) &&
		    is_for_command(&info, supervisor))
			send(channel, &info.ssi_signo, sizeof(info.ssi_signo), MSG_NOSIGNAL);
	}
}

int exec_run(const struct exec_request *request, int *status, struct error *err)
{
	AUTO_CLOSE int signals = -1, channel = -1;
	sigset_t all, before;
	pid_t supervisor;
	int ends[2], r;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	signals = signalfd(-1, &all, SFD_CLOEXEC);
	if (signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot start the supervisor");
	channel = ends[0];
	supervisor = fork();
	if (supervisor == 0)
		supervisor_run(request, ends[1], &before);
	fd_cleanup(&ends[1]);
	if (supervisor < 0)
		return error_errno(err, "cannot start the supervisor");
	/* Whoever reads from the command should see the end when the command closes it. */
	io_detach(channel, signals);
	r = relay(channel, signals, supervisor, status);
	return r < 0 ? error_cause(err, r, "the supervisor has gone") : 0;
}
