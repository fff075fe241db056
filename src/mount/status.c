/* status.json, rendered when it is opened. */
#include <inttypes.h>

#include "base/text.h"
#include "base/threads.h"
#include "mount/server.h"

static void put_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\n  \"%s\": ", key);
	if (text)
		text_put_json(out, text);
	else
		fputs("null", out);
}

/* Returns a new string, or NULL without memory. */
static char *render(struct server *server, struct host *host)
{
	static const char *const refreshes[] = { "watch", "scan", "never", "folders" };
	AUTO_FREE char *obstacle = NULL, *findings = NULL;
	AUTO(live_status) struct live_status live = { 0 };
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int r;

	if (!out)
		return NULL;
	r = live_status(host->live, &live);
	findings = findings_render(host, &live);
	host_note_use(server, host);
	if (r == 0 && host->snapshot)
		r = named_snapshot_obstacle(host->snapshot, &obstacle);
	fprintf(out, "{\n  \"generation\": %" PRIu64, live.generation);
	fprintf(out, ",\n  \"entries\": %" PRIu64, live.entries);
	fprintf(out, ",\n  \"size\": %" PRIu64, live.size);
	put_text(out, "refresh", refreshes[live.refresh]);
	put_text(out, "watching",
		 live.refresh == REFRESH_WATCH     ? "files"
		 : live.refresh == REFRESH_FOLDERS ? "folders"
						   : NULL);
	fprintf(out, ",\n  \"pin\": %s",
		server->options->pins || server->options->live.generation.store ? "true" : "false");
	fprintf(out, ",\n  \"pid\": %d", getpid());
	fprintf(out, ",\n  \"full_scans\": %" PRIu64, live.scans);
	fprintf(out, ",\n  \"timestamp_wait_ns\": %" PRId64, live.settled);
	fprintf(out, ",\n  \"read_bytes\": %" PRIuFAST64, atomic_load(&host->read_bytes));
	fprintf(out, ",\n  \"shared_bytes\": %" PRIuFAST64, atomic_load(&host->shared_bytes));
	fprintf(out, ",\n  \"written_bytes\": %" PRIuFAST64, atomic_load(&host->written_bytes));
	put_text(out, "private_file", server->options->mode.is_given ? NULL : live.private_file);
	put_text(out, "reflink_obstacle", obstacle);
	put_text(out, "error", live.error.code ? error_message(&live.error) : NULL);
	pthread_mutex_lock(&host->lock);
	put_text(out, "last_read_error",
		 host->last_failure.code ? error_message(&host->last_failure) : NULL);
	pthread_mutex_unlock(&host->lock);
	fprintf(out, ",\n  \"diagnostics\": [%s]\n}\n", findings ?: "");
	if (ferror(out) | fclose(out) || r < 0 || !findings)
		free(TAKE(text));
	return text;
}

static char *find(struct server *server, uint64_t handle)
{
	LOCKED(&server->lock);

	return table_find(&server->statuses, handle, NULL, NULL);
}

static void status_close(struct server *server, uint64_t handle)
{
	AUTO_FREE char *text = find(server, handle);
	LOCKED(&server->lock);

	table_remove(&server->statuses, handle, text);
}

static void status_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	struct server *server = server_of(req);
	char *text = render(server, host_of(server, id));
	int r;

	pthread_mutex_lock(&server->lock);
	r = text ? table_add(&server->statuses, (uintptr_t)text, text) : -ENOMEM;
	pthread_mutex_unlock(&server->lock);
	if (r < 0) {
		free(text);
		reply_status(req, -ENOMEM);
		return;
	}
	file->fh = (uintptr_t)text;
	file->direct_io = true; /* its size is not known beforehand */
	if (fuse_reply_open(req, file) < 0)
		status_close(server, file->fh);
}

/* Answers from a copy, since the file can be released before the reply's call has returned. */
static void status_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
			struct fuse_file_info *file)
{
	const char *text = find(server_of(req), file->fh);
	AUTO_FREE char *part = strndup(text + strnlen(text, offset), size);

	if (part)
		fuse_reply_buf(req, part, strlen(part));
	else
		reply_status(req, -ENOMEM);
}

static void status_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
	status_close(server_of(req), file->fh);
	reply_status(req, 0);
}

void status_close_all(struct server *server)
{
	table_each(slot, &server->statuses)
		free(slot->item);
	table_cleanup(&server->statuses);
}

const struct node_operations status_operations = {
	.stat = names_stat,
	.requests = { .open = status_open, .read = status_read, .release = status_release },
};
