/* run: the terminal, the signals and the exit status round job_run(). */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/terminal.h"

static struct termios usual_modes;
static volatile sig_atomic_t is_raw;

static void restore_terminal(void)
{
	if (is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
	is_raw = false;
}

/* No handler sees SIGKILL. So a child waits for vcpio's end, and restores what nobody else has. */
static void guard_terminal(const struct termios *raw)
{
	struct termios now;
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	if (fork() != 0) {
		close(ends[0]);
		return;
	}
	setsid();
	io_close_others(ends, 1);
	if (read(ends[0], &byte, 1) == 0 && tcgetattr(STDIN_FILENO, &now) == 0 &&
	    now.c_lflag == raw->c_lflag && now.c_oflag == raw->c_oflag)
		tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
	_exit(EXIT_SUCCESS);
}

static void make_raw(void)
{
	struct termios raw;

	if (tcgetattr(STDIN_FILENO, &usual_modes) < 0)
		return;
	raw = usual_modes;
	cfmakeraw(&raw);
	guard_terminal(&raw);
	is_raw = true;
	tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

/* The handler is reset on entry, so the raised signal ends the process once this returns. */
static void end_by_signal(int number)
{
	run_stop_qemu();
	restore_terminal();
	raise(number);
}

/* The guest's bytes are escaped like any name, so that they cannot command the terminal. */
static void show_console(char *console)
{
	say("the console ends with:");
	for (const char *line; (line = strsep(&console, "\n"));) {
		if (!*line)
			continue;
		fputs("  ", stderr);
		text_put_escaped(stderr, line);
		fputc('\n', stderr);
	}
}

static int status_of_failure(const struct error *err)
{
	const char *code = diagnostic_of(err).code;

	if (strcmp(code, CODE_TIMED_OUT) == 0)
		return EXIT_TIMED_OUT;
	if (strcmp(code, CODE_NOT_EXECUTABLE) == 0)
		return EXIT_CANNOT_RUN;
	return strcmp(code, CODE_NOT_FOUND) == 0 ? EXIT_NOT_FOUND : EXIT_EXEC_FAILED;
}

/* Without the --, a command is taken for a source. */
static void hint_at_dashes(const struct line *line, int result, struct error *err)
{
	const string_array *sources = &line->request.sources;
	AUTO_FREE char *message = NULL;

	if (line->run.command.count > 0 || sources->count == 0 ||
	    !strstr(error_message(err), *array_last(sources)))
		return;
	message = strdup(error_message(err));
	if (message)
		error_set(err, result, "%s; if that is the command, put it after --", message);
}

int command_run(const struct line *line)
{
	AUTO(run_outcome) struct run_outcome outcome = { 0 };
	AUTO(error) struct error err = { 0 };
	bool is_interactive = line->run.command.count == 0 && isatty(STDIN_FILENO);
	struct run_terminal terminal = { .type = getenv("TERM") ?: "dumb", .make_raw = make_raw };
	struct winsize size = { 0 };
	int r;

	ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
	terminal.rows = size.ws_row;
	terminal.columns = size.ws_col;
	terminal_catch_endings(end_by_signal);
	/* A key that is meant for the foreground must not stop a run in the background. */
	signal(SIGTTIN, SIG_IGN);
	r = job_run(&line->request, &line->run, is_interactive ? &terminal : NULL, terminal_env(),
		    &outcome, &err);
	restore_terminal();
	if (r == 0)
		return outcome.status;
	/* As a command would that writes to a closed pipe, it ends without a word. */
	if (r == -EPIPE)
		return EXIT_SIGNALLED + SIGPIPE;
	if (!outcome.console)
		hint_at_dashes(line, r, &err);
	exit_with("run", r, &err);
	if (outcome.console)
		show_console(outcome.console);
	return status_of_failure(&err);
}
