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

/* One piece of a word: a ${VAR}, or else a single byte. */
struct word_piece {
	size_t length;     /* in the word */
	const char *value; /* of a variable that is set, or else the piece itself */
	size_t size;       /* of `value` */
	bool is_unset;
};

/* `last_brace` is the last } of the whole word, or NULL. */
static struct word_piece piece_at(const struct list_text *list, const char *word,
				  const char *last_brace)
{
	char variable[LIST_LINE_MAX];
	const char *value;
	size_t length;

	if (word[0] != '$' || word[1] != '{' || !last_brace || word > last_brace)
		return (struct word_piece){ .length = 1, .value = word, .size = 1 };
	length = strcspn(word, "}") + 1;
	*(char *)mempcpy(variable, word + 2, length - 3) = '\0';
	value = list->host && strcmp(variable, "HOST") == 0 ? list->host : getenv(variable);
	return (struct word_piece){ .length = length,
				    .value = value ?: word,
				    .size = value ? strlen(value) : length,
				    .is_unset = !value };
}

const char *list_expand_name(const struct list_text *list, const char *word,
			     char name[LIST_LINE_MAX + 1], const char **unset)
{
	const char *last_brace = strrchr(word, '}');
	char *to = name;

	for (*unset = NULL; *word;) {
		struct word_piece piece = piece_at(list, word, last_brace);

		if (piece.is_unset && !*unset)
			*unset = word;
		if (to - name + piece.size > LIST_LINE_MAX)
			return "the name is longer than 4095 bytes; the kernel would drop it";
		to = mempcpy(to, piece.value, piece.size);
		word += piece.length;
	}
	*to = '\0';
	return NULL;
}

int list_expand(const struct list_text *list, const char *word, char location[PATH_MAX],
		struct error *err)
{
	const char *last_brace = strrchr(word, '}');
	char *to = location;

	while (*word) {
		struct word_piece piece = piece_at(list, word, last_brace);

		if (list->syntax == LIST_NATIVE && piece.length == 1 && word[0] == '$' &&
		    word[1] == '{')
			return error_set(err, -EINVAL, "${ is not closed");
		if (list->syntax == LIST_NATIVE && piece.is_unset)
			return error_set(err, -EINVAL, "the variable %.*s is not set",
					 (int)piece.length - 3, word + 2);
		word += piece.length;
		if (piece.is_unset)
			continue;
		if (to - location + piece.size >= PATH_MAX)
			return error_set(err, -ENAMETOOLONG, "the location is too long");
		to = mempcpy(to, piece.value, piece.size);
	}
	*to = '\0';
	return 0;
}
