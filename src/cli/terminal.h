/* All that vcpio says on stderr: one line each, with names escaped, and a progress bar. */
#pragma once

#include <stdio.h>

#include "job/job.h"

/* Prints each diagnostic. The process has one such sink, as it has one stderr. */
struct diagnostics *terminal_sink(void);
/*
 * `handler` is called once for a signal that ends a program, unless the signal is being ignored.
 * A broken pipe becomes an error.
 */
void terminal_catch_endings(void (*handler)(int));

/* For a job that shows no progress. */
const struct env *terminal_env(void);
/*
 * For a job that saves: it shows progress on a terminal unless `is_quiet`, a signal that ends it
 * leaves nothing behind, and a broken pipe is an error.
 */
struct env terminal_env_for_saving(bool is_quiet);

void say(const char *format, ...) PRINTF(1, 2);
/* A line of a command's own output, on stdout. */
void put_line(const char *format, ...) PRINTF(1, 2);
/* Sends all that is said from now on to syslog. Call it before any thread starts. */
void say_to_syslog(void);

/* Safe in a signal handler. */
void progress_erase(void);
/* `share` of `width` columns, filled with `full` and then with `empty`. */
void bar_put(FILE *out, double share, int width, const char *full, const char *empty);

/* Says what is wrong with the command line, and returns EXIT_USAGE. */
int exit_usage(const char *command, const char *format, ...) PRINTF(2, 3);
/* The exit status for a job's result: says `err` if it failed, and fails if stdout did. */
int exit_with(const char *command, int r, const struct error *err);
