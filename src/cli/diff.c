/* diff: each difference between two trees, as a line of text or as JSON. */
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "cli/terminal.h"

/* The exit statuses of diff(1). */
enum {
	EXIT_DIFFERENT = 1,
	EXIT_TROUBLE = 2,
};

static const char *const aspect_words[ASPECT_COUNT] = {
	[ASPECT_TYPE] = "type",     [ASPECT_SIZE] = "size",     [ASPECT_CONTENT] = "content",
	[ASPECT_TARGET] = "target", [ASPECT_DEVICE] = "device", [ASPECT_MODE] = "mode",
	[ASPECT_OWNER] = "owner",   [ASPECT_LINKS] = "nlink",   [ASPECT_FIRST_NAME] = "first_name",
	[ASPECT_MTIME] = "mtime",
};

static bool differs_in(const struct difference *difference, enum aspect aspect)
{
	return difference->aspects & 1U << aspect;
}

static const char *change_of(const struct difference *difference)
{
	return !difference->old.name ? "added" : !difference->new.name ? "removed" : "changed";
}

static void put_value(const struct diff_side *side, enum aspect aspect)
{
	const struct node *node = side->name->node;

	switch (aspect) {
	case ASPECT_TYPE:
		fputs(type_of(node->mode)->word, stdout);
		break;
	case ASPECT_SIZE:
		printf("%" PRIu64, node->size);
		break;
	case ASPECT_CONTENT:
		printf("%016" PRIx64, side->digest);
		break;
	case ASPECT_TARGET:
		text_put_escaped(stdout, node->target);
		break;
	case ASPECT_FIRST_NAME:
		text_put_escaped(stdout, side->name->first->path);
		break;
	case ASPECT_DEVICE:
		printf("%u,%u", major(node->rdev), minor(node->rdev));
		break;
	case ASPECT_MODE:
		printf("%04o", node->mode & ALLPERMS);
		break;
	case ASPECT_OWNER:
		printf("%u:%u", node->uid, node->gid);
		break;
	default:
		printf("%u", aspect == ASPECT_LINKS ? side->name->first->links : node->mtime);
	}
}

static void put_text(void *count, const struct difference *difference)
{
	const struct diff_side *only = difference->old.name ? &difference->old : &difference->new;
	const char *separator = ": ";

	++*(size_t *)count;
	if (difference->is_early)
		diagnose_note(terminal_sink(), "not-loaded-early", difference->path,
			      "%s differs only in what the kernel loads early", difference->path);
	printf("%-7s ", change_of(difference));
	text_put_escaped(stdout, *difference->path ? difference->path : ".");
	if (!difference->old.name || !difference->new.name) {
		assert(only->name);
		printf(": %s\n", type_of(only->name->node->mode)->word);
		return;
	}
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
		if (!differs_in(difference, aspect))
			continue;
		printf("%s%s ", separator, aspect_words[aspect]);
		put_value(&difference->old, aspect);
		fputs(" -> ", stdout);
		put_value(&difference->new, aspect);
		separator = ", ";
	}
	putchar('\n');
}

static void put_side_json(const char *key, const struct diff_side *side, bool has_digest)
{
	const struct node *node = side->name ? side->name->node : NULL;

	printf(", \"%s\": ", key);
	if (!node) {
		fputs("null", stdout);
		return;
	}
	printf("{\"type\": \"%s\", \"mode\": \"%04o\", \"uid\": %u, \"gid\": %u, \"nlink\": %u, "
	       "\"mtime\": %u, \"size\": %" PRIu64,
	       type_of(node->mode)->word, node->mode & ALLPERMS, node->uid, node->gid,
	       side->name->first->links, node->mtime, node->size);
	type_put_details_json(node->mode, node->rdev, S_ISLNK(node->mode) ? node->target : NULL);
	if (side->name->first->links > 1)
		json_put_member("first_name", side->name->first->path);
	if (has_digest)
		printf(", \"digest\": \"%016" PRIx64 "\"", side->digest);
	putchar('}');
}

static void put_json(void *count, const struct difference *difference)
{
	const char *separator = "";

	printf("%s\n{\"name\": ", (*(size_t *)count)++ > 0 ? "," : "[");
	text_put_json(stdout, *difference->path ? difference->path : ".");
	printf(", \"change\": \"%s\", \"differs\": [", change_of(difference));
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
		if (!differs_in(difference, aspect))
			continue;
		printf("%s\"%s\"", separator, aspect_words[aspect]);
		separator = ", ";
	}
	putchar(']');
	put_side_json("old", &difference->old, differs_in(difference, ASPECT_CONTENT));
	put_side_json("new", &difference->new, differs_in(difference, ASPECT_CONTENT));
	putchar('}');
}

int command_diff(const struct line *line)
{
	size_t count = 0;
	struct differ differ = { .minds_times = line->minds_times,
				 .tell = line->json ? put_json : put_text,
				 .context = &count };
	AUTO(error) struct error err = { 0 };
	int r = job_diff(&line->request, &differ, terminal_env(), &err);

	if (r == 0 && line->json)
		puts(count > 0 ? "\n]" : "[]");
	if (exit_with(line->command, r, &err) != EXIT_SUCCESS)
		return EXIT_TROUBLE;
	return count > 0 ? EXIT_DIFFERENT : EXIT_SUCCESS;
}
