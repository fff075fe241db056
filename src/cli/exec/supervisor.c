/* The supervisor of `vcpio exec`: it starts the command, and takes its calls, signals and end. */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "cli/cli.h"
#include "cli/exec/exec.h"
#include "cli/terminal.h"

/* The exit statuses of env(1). */

struct supervisor {
	pid_t front_pid;
	pid_t command; /* 0 once it has ended */
	int front, listener, children;
};

/* A message that carries one descriptor. */
struct parcel {
	struct msghdr message;
	struct iovec vector;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){
		.message = { .msg_iov = &parcel->vector,
			     .msg_iovlen = 1,
			     .msg_control = parcel->control,
			     .msg_controllen = sizeof(parcel->control) },
		.vector = { .iov_base = &parcel->byte, .iov_len = 1 },
	};
	return (struct cmsghdr *)parcel->control;
}

static bool send_fd(int socket, int fd)
{
	struct parcel parcel;
	struct cmsghdr *header = parcel_init(&parcel);

	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	return sendmsg(socket, &parcel.message, MSG_NOSIGNAL) == 1;
}

/* Leaves *fd as it is if the other end closes without sending one. */
static int receive_fd(int socket, int *fd)
{
	struct parcel parcel;
	struct cmsghdr *header = parcel_init(&parcel);
	int r = checked((int)recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC));

	if (r <= 0)
		return r;
	if (header->cmsg_type != SCM_RIGHTS)
		return -EMFILE;
	memcpy(fd, CMSG_DATA(header), sizeof(*fd));
	return 0;
}

static _Noreturn void exit_cannot_run(const char *program, int number)
{
	say("%s: %s", program, strerror(number));
	_exit(number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Inside another `vcpio exec`, the outer supervisor serves the calls. */
static _Noreturn void become_command(char **argv, int socket, const sigset_t *mask,
				     const struct sigaction *on_child)
{
	int listener = filter_install();

	if (listener >= 0 && !send_fd(socket, listener))
		exit_cannot_run(argv[0], errno);
	if (listener == -EBUSY && !filter_is_ours())
		diagnose_warning(terminal_sink(), "no-seccomp", "",
				 "another program intercepts system calls here, so copies will not "
				 "share blocks");
	if (listener < 0 && listener != -EBUSY)
		diagnose_warning(terminal_sink(), "no-seccomp", "",
				 "seccomp is not available (%s), so copies will not share blocks",
				 strerror(-listener));
	sigaction(SIGCHLD, on_child, NULL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	exit_cannot_run(argv[0], errno);
}

static int start_command(struct supervisor *supervisor, char **argv, const sigset_t *mask)
{
	struct sigaction on_child;
	int ends[2], r;

	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &on_child);
	prctl(PR_SET_CHILD_SUBREAPER, 1); /* to stay the ancestor of orphans */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
	    (supervisor->command = fork()) < 0)
		return negative_errno();
	if (supervisor->command == 0)
		become_command(argv, ends[1], mask, &on_child);
	setsid();
	io_detach(supervisor->front, ends[0]);
	r = receive_fd(ends[0], &supervisor->listener);
	close(ends[0]);
	return r;
}

/* The shell watches the front, which therefore stops and continues with the command. */
static void mirror(struct supervisor *supervisor, int status)
{
	if (getppid() == supervisor->front_pid)
		kill(supervisor->front_pid, WIFSTOPPED(status) ? SIGSTOP : SIGCONT);
	if (!WIFSTOPPED(status) && !WIFCONTINUED(status)) {
		send(supervisor->front, &status, sizeof(status), MSG_NOSIGNAL);
		supervisor->command = 0;
	}
}

static int reap(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	while (read(supervisor->children, &info, sizeof(info)) > 0)
		continue;
	if (errno != EAGAIN && errno != EINTR)
		return negative_errno();
	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0)
		if (pid == supervisor->command)
			mirror(supervisor, status);
	return 0;
}

/* Passes a signal on. A front that has gone before the command was killed in its stead. */
static void take_signal(struct supervisor *supervisor)
{
	int number;

	if (recv(supervisor->front, &number, sizeof(number), 0) != sizeof(number)) {
		number = SIGKILL;
		fd_cleanup(&supervisor->front);
	}
	if (supervisor->command > 0)
		kill(supervisor->command, number);
}

/* The front is heard out too: closing on a signal that it has sent would lose it the status. */
static int supervise(struct supervisor *supervisor)
{
	bool is_filtering = supervisor->listener >= 0;
	int r = 0;

	while (r == 0 && (supervisor->command > 0 || is_filtering || supervisor->front >= 0)) {
		struct pollfd fds[] = {
			{ .fd = is_filtering ? supervisor->listener : -1, .events = POLLIN },
			{ .fd = supervisor->children, .events = POLLIN },
			{ .fd = supervisor->front, .events = POLLIN },
		};

		if (TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), -1)) < 0)
			return negative_errno();
		if (fds[0].revents & POLLIN)
			r = serve_next_call(supervisor->listener);
		else if (fds[0].revents & POLLHUP)
			is_filtering = false;
		if (r == 0 && fds[1].revents)
			r = reap(supervisor);
		if (fds[2].revents)
			take_signal(supervisor);
	}
	return r;
}

/* The front reports the cause and goes, and the command is then killed as for any front. */
static _Noreturn void give_up(struct supervisor *supervisor, int code)
{
	if (supervisor->command > 0) {
		send(supervisor->front, &code, sizeof(code), MSG_NOSIGNAL);
		if (getppid() == supervisor->front_pid)
			kill(supervisor->front_pid, SIGCONT);
	}
	while (supervisor->front >= 0)
		take_signal(supervisor);
	_exit(EXIT_FAILURE);
}

void supervisor_run(char **argv, int front, const sigset_t *mask)
{
	struct supervisor supervisor = { .front_pid = getppid(), .front = front, .listener = -1 };
	int r = start_command(&supervisor, argv, mask);
	sigset_t children;

	if (r < 0 && supervisor.command <= 0) {
		diagnose_warning(terminal_sink(), "failed", "", "cannot start %s: %s", argv[0],
				 strerror(-r));
		_exit(EXIT_FAILURE);
	}
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	supervisor.children = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	if (r == 0)
		r = supervisor.children < 0 || chdir("/") < 0 ? negative_errno()
							      : supervise(&supervisor);
	if (r < 0)
		give_up(&supervisor, r);
	_exit(EXIT_SUCCESS);
}
