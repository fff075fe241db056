#include "cli/exec/exec.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "cli/commands.h"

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

int command_exec(struct settings *settings)
{
	struct exec_request request = { .warn = say_warning, .failed = say_failure };
	AUTO(error) struct error err = { 0 };
	int status = 0, r;

	if (settings->operands.count == 0) {
		exit_usage("exec", "expected a command");
		return EXIT_EXEC_FAILED;
	}
	r = array_push(&settings->operands, NULL) < 0 ? error_memory(&err) : 0;
	request.argv = (char **)settings->operands.items;
	if (r == 0)
		r = exec_run(&request, &status, &err);
	if (r == 0)
		return end_like(status);
	exit_failing(&err);
	return EXIT_EXEC_FAILED;
}
