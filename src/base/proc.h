/* Another process or thread, through /proc. */
#pragma once

#include <sys/types.h>

struct proc_path {
	char text[48];
};
struct proc_path proc_path(pid_t pid, const char *name);

/* The value of a field of its status, as a new string, or NULL. */
char *proc_status_field(pid_t pid, const char *field);
