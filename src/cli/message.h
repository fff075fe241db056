/* All that vcpio says on stderr: one line each, with names escaped for the terminal. */
#pragma once

#include "base/error.h"

enum {
	EXIT_USAGE = 2,
	EXIT_EXEC_FAILED = 125, /* as env(1) has it, to be told from the command's own */
};

void say(const char *format, ...) PRINTF(1, 2);
void say_warning(const char *format, ...) PRINTF(1, 2);
/* How many there have been, diverted ones too. */
size_t warnings_said(void);
/* A line of a command's own output, on stdout. */
void put_line(const char *format, ...) PRINTF(1, 2);
/* From now on, to syslog. Before any thread starts. */
void say_to_syslog(void);

/* These return the exit status. */
int exit_failing(const struct error *err);
int exit_usage(const char *command, const char *format, ...) PRINTF(2, 3);
/* For the result of a command: says `err` if it failed, and fails if stdout did. */
int exit_with(int r, const struct error *err);
