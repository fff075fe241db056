#include "base/proc.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/text.h"

pid_t proc_id_of(pid_t thread)
{
	AUTO_CLOSE int pidfd = -1;
	AUTO_FREE char *ids = proc_status_field(PROC_SELF, "NSpid");
	AUTO_FREE char *value = NULL;
	char name[32];
	uint64_t id;

	/* NSpid has an id for each namespace from that of /proc down to ours. */
	if (!ids || !strchr(ids, '\t'))
		return thread;
	pidfd = (int)syscall(SYS_pidfd_open, thread, 0);
	if (pidfd < 0)
		return negative_errno();
	snprintf(name, sizeof(name), "fdinfo/%d", pidfd);
	value = proc_file_value(PROC_SELF, name, "Pid:");
	return value && text_to_number(value, 10, INT32_MAX, &id) && id > 0 ? (pid_t)id : -ESRCH;
}

struct proc_path proc_path(pid_t pid, const char *name)
{
	struct proc_path path;

	if (pid == PROC_SELF)
		snprintf(path.text, sizeof(path.text), "/proc/self/%s", name);
	else
		snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

bool proc_shares(pid_t pid, const char *name)
{
	struct stat ours, theirs;

	return stat(proc_path(PROC_SELF, name).text, &ours) == 0 &&
	       stat(proc_path(pid, name).text, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
	       ours.st_ino == theirs.st_ino;
}

char *proc_text_value(const char *text, const char *label)
{
	const char *value;
	char key[32];

	snprintf(key, sizeof(key), "\n%s", label);
	value = strstr(text, key);
	if (!value)
		return NULL;
	value += strlen(key);
	value += strspn(value, " \t");
	return strndup(value, strcspn(value, "\n"));
}

char *proc_file_value(pid_t pid, const char *name, const char *label)
{
	AUTO(array) byte_array text = { 0 };

	if (io_read_file(proc_path(pid, name).text, &text) < 0)
		return NULL;
	return proc_text_value(text.items, label);
}

char *proc_status_field(pid_t pid, const char *field)
{
	char label[24];

	snprintf(label, sizeof(label), "%s:", field);
	return proc_file_value(pid, "status", label);
}
