#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/exec/exec.h"
#include "cli/terminal.h"

/* As env(1) has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

static int say_failure(const char *program, int code)
{
	say("%s: %s", program, strerror(-code));
	return code == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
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
	struct exec_request request = { .diagnostics = terminal_sink(), .failed = say_failure };
	AUTO_FREE char **argv = calloc(line->operands.count + 1, sizeof(*argv));
	AUTO(error) struct error err = { 0 };
	int status = 0, r;

	if (line->operands.count == 0) {
		exit_usage("exec", "expected a command");
		return EXIT_EXEC_FAILED;
	}
	if (argv)
		request.argv =
			memcpy(argv, line->operands.items, line->operands.count * sizeof(*argv));
	r = argv ? exec_run(&request, &status, &err) : error_memory(&err);
	if (r == 0)
		return end_like(status);
	exit_with("exec", r, &err);
	return EXIT_EXEC_FAILED;
}
