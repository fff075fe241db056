/* cat and extract. */
#include "cli/cli.h"
#include "cli/terminal.h"

int command_cat(const struct line *line)
{
	AUTO(error) struct error err = { 0 };

	return exit_with(line->command,
			 job_cat(&line->request, line->last, STDOUT_FILENO, terminal_env(), &err),
			 &err);
}

int command_extract(const struct line *line)
{
	AUTO(error) struct error err = { 0 };

	if (!line->request.output)
		return exit_usage(line->command, "expected -C DIR");
	signal(SIGXFSZ, SIG_IGN);
	return exit_with(line->command, job_extract(&line->request, terminal_env(), &err), &err);
}
