/* The commands. Each only translates: a parsed line to a job, and its result to the terminal. */
#pragma once

#include "job/run/run.h"
#include "mount/mount.h"

enum {
	EXIT_USAGE = 2,
	/* For exec and run, as timeout(1) and the shell have them. */
	EXIT_TIMED_OUT = 124,
	EXIT_EXEC_FAILED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128, /* plus the signal's number */
};

/* A command line, parsed. It does not change once a command has it. */
struct line {
	const char *command;
	string_array operands;
	struct request request;
	const char *last; /* the operand that is no source: cat's name, or mount's mount point */
	bool json, quiet, is_long, minds_times, wants_help;

	struct mount_options mount;
	string_array more_sources; /* of mount's -o */
	bool foreground;

	struct restage_request restage;
	const char *label; /* what restage calls its output */

	struct run_request run;

	struct arena strings;
};

/* Each returns its exit status. */
int command_mount(const struct line *line);
int command_save(const struct line *line); /* write, stage and cp */
int command_restage(const struct line *line);
int command_exec(const struct line *line);
int command_run(const struct line *line);
int command_list(const struct line *line);
int command_explain(const struct line *line);
int command_cat(const struct line *line);
int command_extract(const struct line *line);
int command_diff(const struct line *line);
int command_verify(const struct line *line);

/* The drop-ins have command lines of their own. */
int command_gen_init_cpio(int argc, char **argv);
int command_dracut_cpio(int argc, char **argv);

/* For a line of write, stage or cp that could not be parsed: its report, if it asks for JSON. */
void report_refusal(const struct line *line, const struct error *err);
