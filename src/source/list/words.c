#include "source/list/words.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r\v\f"

/* Reads up to `most` digits. */
static int read_digits(char **from, int base, int most)
{
	char digits[4] = { 0 };
	size_t count = strspn(*from, base == 8 ? "01234567" : "0123456789abcdefABCDEF");

	count = MIN(count, (size_t)most);
	memcpy(digits, *from, count);
	*from += count;
	return count > 0 ? (int)strtol(digits, NULL, base) : -1;
}

/* *from is behind a backslash. Returns the byte, or -1. */
static int read_escape(char **from)
{
	static const char letters[] = "abefnrtv\\\"'?", bytes[] = "\a\b\033\f\n\r\t\v\\\"'?";
	const char *letter = **from ? strchr(letters, **from) : NULL;

	if (letter) {
		++*from;
		return bytes[letter - letters];
	}
	if (**from != 'x')
		return read_digits(from, 8, 3);
	++*from;
	return read_digits(from, 16, 2);
}

/* Unquotes the word at *from in place, and moves *from behind it. */
static const char *read_quoted(char **from)
{
	char *to = (*from)++;

	while (**from != '"') {
		int byte = (unsigned char)*(*from)++;

		if (byte == '\0')
			return "a quote is not closed";
		if (byte == '\\')
			byte = read_escape(from);
		if (byte <= 0 || byte > UCHAR_MAX)
			return "an escape is unknown or stands for NUL; write a backslash as \\\\";
		*to++ = (char)byte;
	}
	*to = '\0';
	++*from;
	return **from && !strchr(BLANKS, **from) ? "a closing quote is not followed by a space"
						 : NULL;
}

const char *list_split(char *line, enum list_syntax syntax, word_array *words)
{
	bool native = syntax == LIST_NATIVE;
	const char *problem = NULL;

	words->count = 0;
	while (!problem && *(line += strspn(line, BLANKS)) && !(native && *line == '#')) {
		words->items[words->count++] =
			(struct word){ .text = line, .was_quoted = native && *line == '"' };
		if (native && *line == '"') {
			problem = read_quoted(&line);
			continue;
		}
		line += strcspn(line, BLANKS);
		if (*line)
			*line++ = '\0';
	}
	return problem;
}

/* `word` is at "${", and `length` takes in the closing brace. */
static const char *value_of(const char *word, size_t length)
{
	AUTO_FREE char *variable = strndup(word + 2, length - 3);

	return variable ? getenv(variable) : NULL;
}

const char *list_expand_name(const char *word, char name[LIST_LINE_MAX + 1], const char **unset)
{
	const char *last_brace = strrchr(word, '}');
	size_t used = 0;

	for (*unset = NULL; *word;) {
		bool is_variable =
			word[0] == '$' && word[1] == '{' && last_brace && word < last_brace;
		size_t length = is_variable ? strcspn(word, "}") + 1 : 1;
		const char *value = is_variable ? value_of(word, length) : NULL;
		size_t size = value ? strlen(value) : length;

		if (is_variable && !value && !*unset)
			*unset = word;
		if (size > LIST_LINE_MAX - used)
			return "the name is longer than 4095 bytes; the kernel would drop it";
		memcpy(name + used, value ? value : word, size);
		used += size;
		word += length;
	}
	name[used] = '\0';
	return NULL;
}

/* *word is at "${". Sets *value and moves *word behind the variable. */
static int read_variable(const char **word, enum list_syntax syntax, const char **value,
			 struct error *err)
{
	const char *end = strchr(*word, '}');
	AUTO_FREE char *name = NULL;

	if (!end && syntax == LIST_NATIVE)
		return error_set(err, -EINVAL, "${ is not closed");
	if (!end) {
		*value = *word;
		*word += strlen(*word);
		return 0;
	}
	name = strndup(*word + 2, end - *word - 2);
	if (!name)
		return error_memory(err);
	*word = end + 1;
	*value = getenv(name);
	if (!*value && syntax == LIST_NATIVE)
		return error_set(err, -EINVAL, "the variable %s is not set", name);
	return 0;
}

int list_expand(const char *word, enum list_syntax syntax, char location[PATH_MAX],
		struct error *err)
{
	size_t used = 0;

	while (*word) {
		const char *piece = word;
		size_t length = 1;

		if (word[0] == '$' && word[1] == '{') {
			int r = read_variable(&word, syntax, &piece, err);

			if (r < 0)
				return r;
			length = piece ? strlen(piece) : 0;
		} else {
			word++;
		}
		if (used + length >= PATH_MAX)
			return error_set(err, -ENAMETOOLONG, "the location is too long");
		if (length > 0)
			memcpy(location + used, piece, length);
		used += length;
	}
	location[used] = '\0';
	return 0;
}
