/* Another process or thread, through /proc. */
#pragma once

#include <sys/types.h>

#include "base/scope.h"

/* Stands for this process, in place of an id. */
#define PROC_SELF ((pid_t)INT32_MAX)

/*
 * The id that /proc has for a thread, or a negative errno. It differs where /proc belongs to an
 * outer PID namespace, and there only a process's first thread can be found.
 */
pid_t proc_id_of(pid_t thread);

struct proc_path {
	char text[48];
};
struct proc_path proc_path(pid_t pid, const char *name);

/* Whether a link such as "root" leads to the same inode for it as for this process. */
bool proc_shares(pid_t pid, const char *name);

/* These return a new string, or NULL: what follows `label` on a line other than the first. */
char *proc_text_value(const char *text, const char *label);
char *proc_file_value(pid_t pid, const char *name, const char *label);
/* A field of /proc/PID/status, named without the colon, as a new string; or NULL. */
char *proc_status_field(pid_t pid, const char *field);
