/* One table of options drives parsing, mount's -o and --help. */
#pragma once

#include <stdio.h>

#include "cli/cli.h"

/* The commands that take an option. */
enum scope {
	FOR_MOUNT = 1 << 0,
	FOR_WRITE = 1 << 1,
	FOR_CP = 1 << 2,
	FOR_STAGE = 1 << 3,
	FOR_LIST = 1 << 4,
	FOR_EXPLAIN = 1 << 5,
	FOR_VERIFY = 1 << 6,
	FOR_EXEC = 1 << 7,
	FOR_CAT = 1 << 8,
	FOR_EXTRACT = 1 << 9,
	FOR_DIFF = 1 << 10,
	FOR_RESTAGE = 1 << 11,
	FOR_RUN = 1 << 12,
};

#define FOR_STAGERS (FOR_STAGE | FOR_RESTAGE)
#define FOR_BUILDERS (FOR_MOUNT | FOR_WRITE | FOR_STAGERS | FOR_LIST | FOR_EXPLAIN | FOR_VERIFY)
#define FOR_SAVERS (FOR_WRITE | FOR_CP | FOR_STAGERS)
/* Those that merge their sources into one tree. */
#define FOR_MERGERS (FOR_BUILDERS | FOR_CAT | FOR_EXTRACT | FOR_RUN)

/* What an option does with the member of the line that its `field` is the offset of. */
enum option_kind {
	OPTION_FLAG,   /* sets a bool */
	OPTION_TEXT,   /* sets a string, which must not be empty */
	OPTION_LIST,   /* appends to a string_array */
	OPTION_CHOICE, /* sets an enum to the index of the value among the words of `expects` */
	OPTION_CUSTOM, /* has no field, and calls `set` */
};

struct option_spec {
	const char *name; /* NULL for mount's -o */
	char letter;
	const char *value; /* its name in the help; NULL for a flag */
	unsigned scope;
	enum option_kind kind;
	size_t field;
	const char *expects; /* ends "expected ...", if the value is empty or is no choice */
	int (*set)(struct line *line, const char *value, struct error *err);
	const char *help;
};

extern const struct option_spec option_specs[]; /* up to one whose scope is 0 */

/* Stores a value that lasts as long as the line. A failure's message does not name the option. */
int option_store(const struct option_spec *spec, struct line *line, const char *value,
		 struct error *err);

void line_init(struct line *line, const char *command);
void line_cleanup(struct line *line);

/*
 * argv[0] is the command. Options and operands may mix, but exec's options end at the first
 * operand. For run, what follows "--" is the guest's command.
 */
int options_parse(unsigned scope, char **argv, struct line *line, struct error *err);
/* For the drop-ins: as if write had been given that long option. The message does not name it. */
int options_set(const char *name, const char *value, struct line *line, struct error *err);
void options_put_help(FILE *out, unsigned scope);
