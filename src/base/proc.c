#include "base/proc.h"

#include <stdio.h>
#include <string.h>

#include "base/io.h"

struct proc_path proc_path(pid_t pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

char *proc_status_field(pid_t pid, const char *field)
{
	AUTO(array) byte_array status = { 0 };
	const char *line;
	char key[32];

	snprintf(key, sizeof(key), "\n%s:\t", field);
	if (io_read_file(proc_path(pid, "status").text, &status) < 0)
		return NULL;
	line = strstr(status.items, key);
	return line ? strndup(line + strlen(key), strcspn(line + strlen(key), "\n")) : NULL;
}
