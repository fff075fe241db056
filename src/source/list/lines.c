#include "source/list/lines.h"

#include <string.h>

#include "base/text.h"

#define UTF8_BOM "\xef\xbb\xbf"

static bool is_utf16(const struct list_text *text)
{
	const char *bytes = text->bytes;

	return text->size >= 4 &&
	       (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0 ||
		(bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) ||
		(!bytes[0] && bytes[1] && !bytes[2] && bytes[3]));
}

static int refuse_binary(struct error *err)
{
	error_cleanup(err);
	return error_set(err, -EINVAL, "holds a NUL byte; this is no list, initramfs, tar or UKI");
}

/* Copies the line at *from, and moves *from to the next. Native lines end in LF, CRLF or CR. */
static int take_line(const struct list_text *text, const char **from, char line[LIST_LINE_MAX + 1],
		     struct error *err)
{
	const char *end = text->bytes + text->size, *at = *from;
	bool native = text->syntax == LIST_NATIVE;
	size_t length = 0;

	for (; at < end && *at != '\n' && !(native && *at == '\r'); at++) {
		if (*at == '\0')
			return refuse_binary(err);
		if (length == LIST_LINE_MAX)
			return error_set(err, -E2BIG, "the line is longer than 64 KiB");
		line[length++] = *at;
	}
	line[length] = '\0';
	*from = at + (at < end) + (end - at >= 2 && memcmp(at, "\r\n", 2) == 0);
	return 0;
}

int list_each_line(const struct list_text *text, list_line_fn visit, void *context,
		   struct error *err)
{
	AUTO_FREE char *line = malloc(LIST_LINE_MAX + 1);
	const char *from = text->bytes;
	bool native = text->syntax == LIST_NATIVE;

	if (is_utf16(text))
		return error_set(err, -EINVAL, "%s: is UTF-16; save it as UTF-8", text->label);
	if (!line)
		return error_memory(err);
	for (unsigned number = 1; from < text->bytes + text->size; number++) {
		int r = take_line(text, &from, line, err);
		/* On any line, since lists get joined with cat. */
		bool has_bom = r == 0 && native && text_starts_with(line, UTF8_BOM);

		if (r == 0)
			r = visit(context, line + (has_bom ? strlen(UTF8_BOM) : 0), number);
		if (r < 0 && number == 1 && memchr(text->bytes, '\0', text->size))
			r = refuse_binary(err);
		if (r < 0)
			return error_context(err, r, "%s:%u", text->label, number);
	}
	return 0;
}
