/* One table of options drives parsing, mount's -o and --help. */
#pragma once

#include <stdio.h>

#include "cli/settings.h"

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
};

#define FOR_BUILDERS (FOR_MOUNT | FOR_WRITE | FOR_STAGE | FOR_LIST | FOR_EXPLAIN | FOR_VERIFY)
/* Those that merge their sources into one tree. */
#define FOR_MERGERS (FOR_BUILDERS | FOR_CAT | FOR_EXTRACT)

struct option_spec {
	const char *name; /* NULL if it has only a letter */
	char letter;
	const char *value; /* its name in the help; NULL for a flag */
	unsigned scope;
	setter_fn set; /* if NULL, `field` is the offset of a bool or of a string in the settings */
	size_t field;
	const char *help;
};

extern const struct option_spec option_specs[]; /* up to one whose scope is 0 */

const struct option_spec *option_find(unsigned scope, const char *name, size_t length);
/* `value` is NULL if none was given, and must last as long as the settings. */
int option_apply(const struct option_spec *spec, struct settings *settings, const char *value,
		 struct error *err);
/* argv[0] is the command. Options and operands may mix, but exec's end at the first operand. */
int options_parse(unsigned scope, char **argv, struct settings *settings, struct error *err);
void options_put_help(FILE *out, unsigned scope);

/* The value of mount's -o. */
int set_mount_options(struct settings *settings, const char *value, struct error *err);
