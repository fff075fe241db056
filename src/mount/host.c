#include "mount/host.h"

#include <string.h>

#include "base/threads.h"
#include "mount/archive.h"

static void host_free(struct host *host)
{
	if (!host)
		return;
	named_snapshot_free(host->snapshot);
	archive_forget_all(host);
	live_free(host->live);
	error_cleanup(&host->last_failure);
	free(host->child.path);
	free(host);
}
DEFINE_AUTO(host, host_free)

static struct host *host_new(const struct hosts *hosts)
{
	struct host *host = malloc(sizeof(*host));

	if (host)
		*host = (struct host){ .number = hosts->all.count,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	return host;
}

/* Takes *host if it succeeds. */
static int enlist(struct server *server, struct host **host)
{
	struct host *new = *host;

	if (new->live && mount_name_allows_reflink(server->options->name) &&
	    !(new->snapshot = named_snapshot_new(new->live, &server->snapshot_options)))
		return -ENOMEM;
	if (array_push(&server->hosts.all, new) < 0)
		return -ENOMEM;
	*host = NULL;
	return 0;
}

int host_add_first(struct server *server, struct error *err)
{
	const struct live_options *options = &server->options->live;
	AUTO(host) struct host *host = host_new(&server->hosts);
	int r = host ? 0 : error_memory(err);

	if (r == 0 && options->recipe->sources.count + options->recipe->rules->wants.count > 0)
		r = live_new(options, &host->live, err);
	return r == 0 && enlist(server, &host) < 0 ? error_memory(err) : r;
}

static int add_child(struct server *server, const char *name)
{
	struct hosts *hosts = &server->hosts;
	AUTO(host) struct host *host = host_new(hosts);

	if (!host)
		return -ENOMEM;
	host->child.label = host->child.path = path_join(server->options->live.each, name);
	if (host->child.path)
		host->live = live_new_over(&server->options->live, hosts->all.items[0]->live,
					   &host->child);
	if (!host->live || enlist(server, &host) < 0)
		return -ENOMEM;
	return table_add(&hosts->by_name, hash_string(name, 0), *array_last(&hosts->all));
}

static bool has_name(const void *host, const void *name)
{
	return strcmp(path_name(((const struct host *)host)->child.path), name) == 0;
}

int host_find_or_add(struct server *server, const char *name, struct host **result)
{
	struct hosts *hosts = &server->hosts;
	int r;
	LOCKED(&hosts->lock);

	*result = table_find(&hosts->by_name, hash_string(name, 0), has_name, name);
	if (*result)
		return 0;
	if (hosts->all.count > HOSTS_MAX) {
		if (!hosts->has_told_of_limit)
			diagnose_warning(server->options->live.diagnostics, "too-many-hosts", "",
					 "this mount has served %d names, and takes no "
					 "new ones; mount it again",
					 HOSTS_MAX);
		hosts->has_told_of_limit = true;
		return -ENFILE;
	}
	r = add_child(server, name);
	*result = *array_last(&hosts->all);
	return r;
}

struct host *host_of(struct server *server, fuse_ino_t id)
{
	LOCKED(&server->hosts.lock);

	return server->hosts.all.items[id / HOST_STRIDE];
}

void hosts_remove_snapshots(struct hosts *hosts)
{
	array_each(host, &hosts->all)
		named_snapshot_free(TAKE((*host)->snapshot));
}

/* Host 0 goes last, since the others borrow from it. */
void hosts_cleanup(struct hosts *hosts)
{
	while (hosts->all.count > 0)
		host_free(hosts->all.items[--hosts->all.count]);
	free(hosts->all.items);
	table_cleanup(&hosts->by_name);
}

/* Any other errno of a source would be taken to be about the archive. */
static bool means_the_same_to_callers(int code)
{
	return code == -ENOSPC || code == -EDQUOT || code == -EFBIG || code == -EINTR;
}

int host_note_failure(const struct server *server, struct host *host,
		      const struct generation *generation, struct error *err)
{
	int code = err->code;
	LOCKED(&host->lock);

	if (code == -ECHANGED)
		live_distrust(host->live, generation);
	if (code != -EINTR && strcmp(error_message(err), error_message(&host->last_failure)) != 0)
		diagnose_warning(server->options->live.diagnostics, "read-failed", "", "%s",
				 error_message(err));
	error_cleanup(&host->last_failure);
	error_keep_first(&host->last_failure, err);
	return means_the_same_to_callers(code) ? code : -EIO;
}
