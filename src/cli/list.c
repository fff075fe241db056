/* list, cat and extract: the commands that bring out what an archive holds. */
#include <inttypes.h>
#include <signal.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "cli/terminal.h"

struct lister {
	const struct line *line;
	const struct layout *layout; /* NULL for an image as it is */
	size_t record;               /* the first of the layout that the walk has not passed */
	struct cpio_segment segment;
	const char *separator;
};

static void put_mode(mode_t mode)
{
	putchar(type_of(mode)->letter);
	for (int who = 2; who >= 0; who--) {
		unsigned rights = mode >> 3 * who;
		const char *execute = !(mode & S_ISVTX << who) ? "-x" : who ? "Ss" : "Tt";

		printf("%c%c%c", rights & S_IROTH ? 'r' : '-', rights & S_IWOTH ? 'w' : '-',
		       execute[rights & S_IXOTH]);
	}
}

/* An offset within a compressed segment has a plus sign. */
static void put_long(const struct cpio_member *member)
{
	const struct newc_header *header = &member->header;
	char size[24], offset[24];

	if (mode_is_device(header->mode))
		snprintf(size, sizeof(size), "%u,%u", header->rdev_major, header->rdev_minor);
	else
		snprintf(size, sizeof(size), "%u", header->size);
	snprintf(offset, sizeof(offset), "%s%" PRIu64, member->packed ? "+" : "",
		 member->data_offset);
	put_mode(header->mode);
	printf(" %3u %5u %5u %10s %11s ", header->nlink, header->uid, header->gid, size, offset);
	text_put_escaped(stdout, member->name);
	if (member->target) {
		fputs(" -> ", stdout);
		text_put_escaped(stdout, member->target);
	}
	puts(member_is_implied_root(member) ? " (implied)"
	     : member_is_filler(member)     ? " (padding)"
					    : "");
}

/* The file on the disk that a member's data is from, or NULL. Members come in their order. */
static const char *location_of(struct lister *lister, const struct cpio_member *member,
			       struct node_image *room)
{
	const struct layout *layout = lister->layout;
	const struct record *record;
	const struct node *node;

	if (!layout || member->packed || !S_ISREG(member->header.mode))
		return NULL;
	while (layout->records.items[lister->record].offset < member->offset)
		lister->record++;
	record = &layout->records.items[lister->record];
	if (record->offset != member->offset || record->kind != RECORD_ENTRY)
		return NULL;
	node = layout->plan->entries.items[record->entry].node;
	if (!node->location || node->flags & NODE_IN_IMAGE)
		return NULL;
	node_data(node, room);
	return room->file.source.path;
}

static void put_json(struct lister *lister, const struct cpio_member *member)
{
	const struct newc_header *header = &member->header;
	struct node_image room;
	const char *location = location_of(lister, member, &room);

	printf("%s\n{\"name\": ", lister->separator);
	text_put_json(stdout, member->name);
	printf(", \"type\": \"%s\", \"mode\": \"%04o\", \"uid\": %u, \"gid\": %u, \"nlink\": %u, "
	       "\"mtime\": %u, \"size\": %u, \"offset\": %" PRIu64 ", \"segment\": %u, "
	       "\"compression\": \"%s\"",
	       type_of(header->mode)->word, header->mode & ALLPERMS, header->uid, header->gid,
	       header->nlink, header->mtime, header->size, member->data_offset,
	       lister->segment.index, lister->segment.codec ? lister->segment.codec->name : "none");
	type_put_details_json(header->mode, makedev(header->rdev_major, header->rdev_minor),
			      member->target);
	json_put_member("location", location);
	putchar('}');
	lister->separator = ",";
}

static int note_segment(void *context, const struct cpio_segment *segment, struct error *err)
{
	((struct lister *)context)->segment = *segment;
	return 0;
}

static int put_member(void *context, const struct cpio_member *member, struct error *err)
{
	struct lister *lister = context;
	bool is_long = lister->line->is_long && !lister->line->json;

	if (member_is_trailer(member) || (member_is_filler(member) && !is_long))
		return 0;
	if (lister->line->json) {
		put_json(lister, member);
	} else if (is_long) {
		put_long(member);
	} else {
		text_put_escaped(stdout, member->name);
		putchar('\n');
	}
	return 0;
}

int command_list(const struct line *line)
{
	static const struct cpio_visitor visitor = { .segment_begin = note_segment,
						     .member = put_member };
	struct lister lister = { .line = line, .separator = "" };
	AUTO(view) struct view view = VIEW_INIT;
	AUTO(error) struct error err = { 0 };
	int r = view_open(&view, &line->request, terminal_env(), &err);

	if (r < 0)
		return exit_with(line->command, r, &err);
	lister.layout = view.layout;
	if (line->json)
		putchar('[');
	r = view_walk(&view, &visitor, &lister, &err);
	if (r == 0 && line->json)
		puts("\n]");
	return exit_with(line->command, r, &err);
}

int command_cat(const struct line *line)
{
	AUTO(error) struct error err = { 0 };

	return exit_with(line->command,
			 job_cat(&line->request, line->last, STDOUT_FILENO, terminal_env(), &err),
			 &err);
}

int command_extract(const struct line *line)
{
	AUTO(error) struct error err = { 0 };

	if (!line->request.output)
		return exit_usage(line->command, "expected -C DIR");
	signal(SIGXFSZ, SIG_IGN);
	return exit_with(line->command, job_extract(&line->request, terminal_env(), &err), &err);
}
