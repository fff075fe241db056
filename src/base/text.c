#include "base/text.h"

#include <ctype.h>
#include <sys/random.h>

/* Returns the length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* C0 and C1 controls, line separators, and the characters that reorder text. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable text at the start, up to the character `stop` or `stop_too`. */
static size_t printable_length(const char *text, char stop, char stop_too)
{
	const char *end = text;
	uint32_t code;
	size_t length;

	while (*end != stop && *end != stop_too && (length = decode(end, &code)) > 0 &&
	       !is_control(code))
		end += length;
	return end - text;
}

bool text_is_printable(const char *text)
{
	return text[printable_length(text, '\0', '\0')] == '\0';
}

void text_put_escaped(FILE *out, const char *text)
{
	for (;; text++) {
		size_t length = printable_length(text, '\\', '\0');

		fwrite(text, 1, length, out);
		text += length;
		if (*text == '\0')
			return;
		if (*text == '\\')
			fputs("\\\\", out);
		else if (*text == '\n')
			fputs("\\n", out);
		else if (*text == '\t')
			fputs("\\t", out);
		else
			fprintf(out, "\\%03o", (unsigned char)*text);
	}
}

void text_put_json(FILE *out, const char *text)
{
	fputc('"', out);
	for (;;) {
		size_t length = printable_length(text, '\\', '"');
		uint32_t code;

		fwrite(text, 1, length, out);
		text += length;
		if (*text == '\0')
			break;
		length = decode(text, &code);
		fprintf(out, "\\u%04x", length ? code : 0xdc00U | (unsigned char)*text);
		text += MAX(length, 1);
	}
	fputc('"', out);
}

/* Returns the end of the digits, or NULL. */
static const char *read_digits(const char *text, unsigned base, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*number = strtoull(text, &end, (int)base);
	return errno == 0 ? end : NULL;
}

bool text_to_number(const char *text, unsigned base, uint64_t max, uint64_t *number)
{
	const char *end = read_digits(text, base, number);

	return end && *end == '\0' && *number <= max;
}

bool text_to_size(const char *text, uint64_t *size)
{
	static const char units[] = "KMG";
	const char *end = read_digits(text, 10, size);
	const char *unit;

	if (!end || *end == '\0')
		return end != NULL;
	unit = strchr(units, toupper((unsigned char)*end));
	if (!unit || (end[1] != '\0' && strcmp(end + 1, "iB") != 0))
		return false;
	return !__builtin_mul_overflow(*size, KIB << (10 * (unit - units)), size);
}

struct size_text text_of_size(uint64_t size)
{
	const char *unit = "KMGTPE";
	double scaled = (double)size / KIB;
	struct size_text result;

	for (; scaled >= KIB; unit++)
		scaled /= KIB;
	if (size < KIB)
		snprintf(result.text, sizeof(result.text), "%u B", (unsigned)size);
	else
		snprintf(result.text, sizeof(result.text), "%.1f %ciB", scaled, *unit);
	return result;
}

int text_compare(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

int text_put_random(char *text)
{
	unsigned char bytes[RANDOM_DIGITS / 2];

	if (TEMP_FAILURE_RETRY(getrandom(bytes, sizeof(bytes), 0)) < 0)
		return negative_errno();
	for (size_t i = 0; i < sizeof(bytes); i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
	return 0;
}

bool text_is_random(const char *text)
{
	return strlen(text) == RANDOM_DIGITS && strspn(text, "0123456789abcdef") == RANDOM_DIGITS;
}

size_t text_bom_size(const char *text)
{
	static const char bom[] = "\xef\xbb\xbf";

	return text_starts_with(text, bom) ? strlen(bom) : 0;
}

char *text_join(const char *head, const char *tail)
{
	char *text;

	return asprintf(&text, "%s%s", head, tail) < 0 ? NULL : text;
}
