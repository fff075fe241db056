/* A folder as a source. */
#include "source/folder/scan.h"

#include <string.h>

#include "base/threads.h"
#include "source/kind.h"

struct job {
	struct folder *folder;
	const struct contents *parent;
	const struct node *node;
	const struct folder *previous;
};

struct crew {
	const struct contents_request *request;
	struct scan *scan;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	ARRAY(struct job) jobs;
	unsigned busy;
	struct error err;
};

static void folder_release(struct folder *folder)
{
	for (size_t i = 0; folder->children && i < folder->contents->folders.count; i++)
		folder_release(&folder->children[i]);
	free(folder->children);
	contents_release(folder->contents);
}

void scan_free(struct scan *scan)
{
	if (scan)
		folder_release(&scan->root);
	free(scan);
}

static const struct folder *if_same(const struct folder *previous, const struct stamp *identity)
{
	const struct stamp *stamp = &previous->contents->self.stamp;

	return stamp->dev == identity->dev && stamp->ino == identity->ino ? previous : NULL;
}

/* Both scans list their children in order, so *at only moves forward. */
static const struct folder *previous_child(const struct folder *previous, const struct node *node,
					   size_t *at)
{
	for (; previous && *at < previous->contents->folders.count; ++*at) {
		const struct contents *contents = previous->contents;
		int order = strcmp(contents->nodes[contents->folders.items[*at]].name, node->name);

		if (order >= 0)
			return order == 0 ? if_same(&previous->children[*at], &node->stamp) : NULL;
	}
	return NULL;
}

static int add_jobs(struct crew *crew, struct folder *folder, const struct folder *previous,
		    struct error *err)
{
	const struct contents *contents = folder->contents;
	size_t count = contents->folders.count, at = 0;
	LOCKED(&crew->lock);

	crew->scan->count += contents->count;
	if (crew->scan->count > ENTRIES_MAX)
		return error_set(err, -E2BIG, "%s: has more than %d entries",
				 crew->request->location, ENTRIES_MAX);
	if (count == 0)
		return 0;
	folder->children = calloc(count, sizeof(struct folder));
	if (!folder->children || array_reserve(&crew->jobs, count) < 0)
		return error_memory(err);
	for (size_t i = 0; i < count; i++) {
		const struct node *node = &contents->nodes[contents->folders.items[i]];

		crew->jobs.items[crew->jobs.count++] =
			(struct job){ .folder = &folder->children[i],
				      .parent = contents,
				      .node = node,
				      .previous = previous_child(previous, node, &at) };
	}
	pthread_cond_broadcast(&crew->changed);
	return 0;
}

static int load_folder(struct crew *crew, struct contents_request *request, struct folder *folder,
		       const struct folder *previous, struct error *err)
{
	int r;

	request->previous = previous ? previous->contents : NULL;
	r = contents_load(request, &folder->contents, err);
	return r < 0 ? r : add_jobs(crew, folder, previous, err);
}

static int job_run(struct crew *crew, const struct job *job, struct error *err)
{
	AUTO_FREE char *location = path_join(job->parent->self.location, job->node->name);
	AUTO_FREE char *path = path_join(job->parent->path, job->node->name);
	struct contents_request request = *crew->request;

	if (!location || !path)
		return error_memory(err);
	request.location = location;
	request.path = path;
	request.identity = &job->node->stamp;
	return load_folder(crew, &request, job->folder, job->previous, err);
}

static bool job_take(struct crew *crew, struct job *job)
{
	LOCKED(&crew->lock);

	while (crew->jobs.count == 0 && crew->busy > 0)
		pthread_cond_wait(&crew->changed, &crew->lock);
	if (crew->jobs.count == 0 || crew->err.code != 0)
		return false;
	*job = crew->jobs.items[--crew->jobs.count];
	crew->busy++;
	return true;
}

static void *crew_work(void *context)
{
	struct crew *crew = context;
	struct job job;

	while (job_take(crew, &job)) {
		struct error err = { 0 };

		job_run(crew, &job, &err);
		LOCKED(&crew->lock);
		error_keep_first(&crew->err, &err);
		if (--crew->busy == 0)
			pthread_cond_broadcast(&crew->changed);
	}
	return NULL;
}

/* Scans request->location, ignoring request->previous. `previous` may be NULL. */
static int scan_directory(const struct contents_request *request, const struct scan *previous,
			  struct scan **result, struct error *err)
{
	AUTO(scan) struct scan *scan = calloc(1, sizeof(*scan));
	struct crew crew = { .request = request,
			     .scan = scan,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .changed = PTHREAD_COND_INITIALIZER };
	const struct folder *old = previous ? if_same(&previous->root, request->identity) : NULL;
	/* Starting threads costs more than looking at the few things that a watcher saw change. */
	bool is_update = old && request->watcher && !request->watcher->distrusts_all;
	struct contents_request first = *request;
	int r;

	if (!scan)
		return error_memory(err);
	scan->owner = *request->owner;
	if (load_folder(&crew, &first, &scan->root, old, &crew.err) == 0)
		threads_run(crew.jobs.count == 0 || is_update ? 1 : threads_available(), crew_work,
			    &crew);
	free(crew.jobs.items);
	r = crew.err.code;
	error_keep_first(err, &crew.err);
	if (r == 0)
		*result = TAKE(scan);
	return r;
}

static int compare_indexes(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

const struct node *folder_node(const struct folder *folder, size_t index,
			       const struct folder **below)
{
	const struct contents *contents = folder->contents;
	const uint32_t *entered = NULL;

	if (S_ISDIR(contents->nodes[index].mode) && contents->folders.count > 0)
		entered = bsearch(&(uint32_t){ index }, contents->folders.items,
				  contents->folders.count, sizeof(*entered), compare_indexes);
	*below = entered ? &folder->children[entered - contents->folders.items] : NULL;
	/* A folder that was entered has described itself later than its parent did. */
	return entered ? &(*below)->contents->self : &contents->nodes[index];
}

int folder_each_contents(const struct folder *folder, scan_contents_fn visit, void *context)
{
	int r = visit(context, folder->contents);

	for (size_t i = 0; r == 0 && i < folder->contents->folders.count; i++)
		r = folder_each_contents(&folder->children[i], visit, context);
	return r;
}

static uint64_t hash_of(const struct contents_request *request)
{
	return hash_string(
		request->location,
		hash_string(request->path, hash_bytes(request->owner, sizeof(*request->owner), 0)));
}

static bool answers(const void *item, const void *key)
{
	const struct contents_request *request = key;
	const struct scan *scan = item;
	const struct contents *root = scan->root.contents;

	return strcmp(root->self.location, request->location) == 0 &&
	       strcmp(root->path, request->path) == 0 &&
	       memcmp(&scan->owner, request->owner, sizeof(scan->owner)) == 0;
}

static const struct scan *find_scan(const struct stack *stack,
				    const struct contents_request *request)
{
	return stack ? table_find(&stack->scans_by_place, hash_of(request), answers, request)
		     : NULL;
}

int loader_scan(struct loader *loader, const char *location, const struct stat *st,
		const char *path, const struct owner *owner, const struct folder **result)
{
	struct stack *stack = loader->stack;
	struct stamp identity = stamp_of(st);
	struct contents_request request = {
		.recipe = loader->recipe,
		.owner = owner,
		.watcher = loader->watcher,
		.location = location,
		.path = path,
		.identity = &identity,
	};
	struct scan *scan = NULL;
	int r = scan_directory(&request, find_scan(loader->previous, &request), &scan, loader->err);

	if (r != 0)
		return r;
	if (array_push(&stack->scans, scan) < 0) {
		scan_free(scan);
		return error_memory(loader->err);
	}
	if (!find_scan(stack, &request) &&
	    table_add(&stack->scans_by_place, hash_of(&request), scan) < 0)
		return error_memory(loader->err);
	*result = &scan->root;
	return 0;
}

/* The folder's own mode is that of wherever it happens to lie, and is not meant for the root. */
int folder_load(struct loader *loader, struct found *found, struct layer *layer)
{
	struct layer_item item = { .name = "", .passes = true };
	int r = loader_scan(loader, found->location, &found->st, "", &loader->recipe->rules->owner,
			    &item.below);

	return r == 0 && array_push(&layer->items, item) < 0 ? error_memory(loader->err) : r;
}
