/* Long options are never abbreviated, so that a new one cannot break a script. */
#include "cli/options.h"

#include <string.h>

#define HELP_COLUMN 29

struct parser {
	unsigned scope;
	char **next;
	struct settings *settings;
	struct error *err;
};

const struct option_spec *option_find(unsigned scope, const char *name, size_t length)
{
	for (const struct option_spec *spec = option_specs; spec->scope; spec++)
		if (spec->scope & scope && spec->name && strlen(spec->name) == length &&
		    memcmp(spec->name, name, length) == 0)
			return spec;
	return NULL;
}

static const struct option_spec *find_letter(unsigned scope, char letter)
{
	for (const struct option_spec *spec = option_specs; spec->scope; spec++)
		if (spec->scope & scope && spec->letter == letter)
			return spec;
	return NULL;
}

int option_apply(const struct option_spec *spec, struct settings *settings, const char *value,
		 struct error *err)
{
	void *field = (char *)settings + spec->field;
	const char *name = spec->name ? spec->name : "o", *dashes = spec->name ? "--" : "-";
	int r = 0;

	if (!spec->value && value)
		return error_set(err, -EINVAL, "%s%s takes no value", dashes, name);
	if (spec->value && (!value || (!spec->set && !*value)))
		return error_set(err, -EINVAL, "%s%s needs a value: %s", dashes, name, spec->value);
	if (spec->set)
		r = spec->set(settings, value, err);
	else if (spec->value)
		*(const char **)field = value;
	else
		*(bool *)field = true;
	return r < 0 && spec->name ? error_context(err, r, "--%s=%s", name, value) : r;
}

static const char *take_argument(struct parser *parser)
{
	return *parser->next ? *parser->next++ : NULL;
}

static int parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct option_spec *spec = option_find(parser->scope, word, length);
	const char *value = word[length] ? word + length + 1 : NULL;

	if (!spec)
		return error_set(parser->err, -EINVAL, "unknown option --%.*s", (int)length, word);
	if (!value && spec->set == set_reflink)
		value = "always"; /* as in cp */
	if (!value && spec->value)
		value = take_argument(parser);
	return option_apply(spec, parser->settings, value, parser->err);
}

static int parse_letters(struct parser *parser, const char *letters)
{
	int r = 0;

	for (; r == 0 && *letters; letters++) {
		const struct option_spec *spec = find_letter(parser->scope, *letters);

		if (!spec)
			return error_set(parser->err, -EINVAL, "unknown option -%c", *letters);
		if (spec->value)
			return option_apply(spec, parser->settings,
					    letters[1] ? letters + 1 : take_argument(parser),
					    parser->err);
		r = option_apply(spec, parser->settings, NULL, parser->err);
	}
	return r;
}

int options_parse(unsigned scope, char **argv, struct settings *settings, struct error *err)
{
	struct parser parser = {
		.scope = scope, .next = argv + 1, .settings = settings, .err = err
	};
	bool takes_options = true;
	int r = 0;

	for (const char *word; r == 0 && (word = take_argument(&parser));) {
		if (!takes_options || word[0] != '-' || word[1] == '\0') {
			r = array_push(&settings->operands, word) < 0 ? error_memory(err) : 0;
			takes_options &= scope != FOR_EXEC;
		} else if (strcmp(word, "--") == 0) {
			takes_options = false;
		} else {
			r = word[1] == '-' ? parse_long(&parser, word + 2)
					   : parse_letters(&parser, word + 1);
		}
	}
	return r;
}

void options_put_help(FILE *out, unsigned scope)
{
	for (const struct option_spec *spec = option_specs; spec->scope; spec++) {
		int width;

		if (!(spec->scope & scope))
			continue;
		width = spec->letter ? fprintf(out, "  -%c%s", spec->letter, spec->name ? ", " : "")
				     : fprintf(out, "      ");
		if (spec->name)
			width += fprintf(out, "--%s", spec->name);
		if (spec->value)
			width += fprintf(out, "%c%s", spec->name ? '=' : ' ', spec->value);
		fprintf(out, "%*s  %s\n", MAX(HELP_COLUMN - width, 0), "", spec->help);
	}
}
