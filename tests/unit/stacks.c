#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "job/build.h"
#include "stacks.h"
#include "tree/unpack.h"

int merged_init(struct merged *merged, const char *const *sources)
{
	int r;

	*merged = (struct merged){ .request = request_of(sources) };
	ck_assert_int_eq(
		builder_init(&merged->builder, &merged->request, &silent_env, &merged->err), 0);
	ck_assert_int_eq(builder_open(&merged->builder, NULL, &merged->err), 0);
	r = builder_load(&merged->builder, &merged->tree, &merged->err);
	merged->plan = plan_new(merged->tree);
	return r;
}

void merged_cleanup(struct merged *merged)
{

	plan_release(merged->plan);
	builder_cleanup(&merged->builder);
	error_cleanup(&merged->err);
}

static void make_bytes(const char *path, const char *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	ck_assert_int_eq(io_write(fd, bytes, size), 0);
}

void make_text(const char *path, const char *text)
{
	make_bytes(path, text, strlen(text));
}

void make_initramfs(const char *path, const char *source)
{
	struct request request = request_of(SOURCES(source));
	AUTO(outcome) struct outcome outcome = { 0 };
	struct error err = { 0 };

	request.output = path;
	ck_assert_int_eq(job_save(&request, &silent_env, &outcome, &err), 0);
}

static void fill_colliding(const char *folder, int depth, char last_file[PATH_MAX])
{
	static const char *const names[] = { "a", "a-b", "b", "c" };
	static const char *const targets[] = { "a", "b", "/c", "../a", "a/b" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO_FREE char *path = path_join(folder, names[i]);
		uint64_t kind = random_below(12);

		if (kind < 4) {
			ck_assert_int_eq(mkdir(path, random_below(2) ? 0751 : 0711), 0);
			if (depth > 0)
				fill_colliding(path, depth - 1, last_file);
		} else if (kind == 4) {
			ck_assert_int_eq(symlink(targets[random_below(COUNT_OF(targets))], path),
					 0);
		} else if (kind == 5 && *last_file) {
			ck_assert_int_eq(link(last_file, path), 0);
		} else if (kind == 6) {
			make_file(path, random_below(9));
			stpcpy(last_file, path);
		}
	}
}

void make_colliding_folder(const char *path)
{
	static const char *const early[] = { "kernel", "x86", "microcode" };
	char name[PATH_MAX] = "", *end;

	ck_assert_int_eq(mkdir(path, 0700), 0);
	fill_colliding(path, 2, name);
	if (random_below(3) > 0)
		return;
	end = stpcpy(name, path);
	for (size_t i = 0; i < COUNT_OF(early); i++) {
		end += sprintf(end, "/%s", early[i]);
		ck_assert_int_eq(mkdir(name, 0755), 0);
	}
	stpcpy(end, random_below(2) ? "/amd" : "/intel");
	make_file(name, 8);
}

static uint64_t digest_of(const struct node *node)
{
	struct error err = { 0 };
	struct node_image room;
	uint64_t digest = 0;

	if (node->size > 0)
		ck_assert_int_eq(range_digest(node_data(node, &room), &digest, &err), 0);
	return digest;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

char *describe_rootfs(struct rootfs *fs)
{
	AUTO(array) ARRAY(char *) lines = { 0 };
	char path[NEWC_NAMESIZE_MAX], *text;
	size_t size;
	FILE *out;

	rootfs_expand(fs, &fs->root);
	for (size_t i = 0; i < fs->dentries.count; i++) {
		struct dentry *dentry = fs->dentries.items[i];
		const struct node *node = dentry_is_alive(dentry) ? dentry->inode->node : NULL;

		if (!node || is_builtin(dentry))
			continue;
		rootfs_expand(fs, dentry);
		dentry_path(dentry, path);
		ck_assert_int_gt(asprintf(&text, "%s %o %u:%u %llx\n", path, node->mode, node->uid,
					  node->gid, (unsigned long long)digest_of(node)),
				 0);
		ck_assert_int_eq(array_push(&lines, text), 0);
	}
	array_sort(&lines, compare_lines);
	out = open_memstream(&text, &size);
	fprintf(out, ". %o\n", fs->root_inode.node->mode);
	array_each(line, &lines) {
		fputs(*line, out);
		free(*line);
	}
	fclose(out);
	return text;
}
