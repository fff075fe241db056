#include "copy/report.h"

static const struct {
	const char *key, *text;
	int code;
} reasons[REASON_COUNT] = {
	[REASON_HEADERS] = { "headers", "headers and padding" },
	[REASON_SMALL] = { "small", "files smaller than a block" },
	[REASON_TAILS] = { "tails", "the partial blocks at the ends of files" },
	[REASON_UNALIGNED] = { "unaligned", "data that is not aligned to the destination's blocks",
			       -EINVAL },
	[REASON_HOLES] = { "holes", "holes and unwritten extents, written out" },
	[REASON_COMPRESSED] = { "compressed", "compressed data" },
	[REASON_DISABLED] = { "disabled", "--reflink=never" },
	[REASON_OTHER_FILESYSTEM] = { "other-filesystem", "the sources are on another filesystem",
				      -EXDEV },
	[REASON_UNSUPPORTED] = { "unsupported", "the filesystem cannot share blocks", -EOPNOTSUPP },
	[REASON_NODATACOW] = { "nodatacow", "only one of source and destination is nodatacow",
			       -EINVAL },
	[REASON_NOT_A_FILE] = { "not-a-file",
				"the destination is a pipe, a device or in append mode", -EINVAL },
	[REASON_OUT_OF_REACH] = { "through-mount",
				  "the sources are out of reach, so the mount is read", -EXDEV },
};

const char *reason_key(enum reason reason)
{
	return reasons[reason].key;
}

const char *reason_text(enum reason reason)
{
	return reasons[reason].text;
}

int reason_errno(enum reason reason)
{
	assert(reasons[reason].code < 0);
	return reasons[reason].code;
}

void report_add(struct report *sum, const struct report *part)
{
	sum->shared += part->shared;
	sum->written += part->written;
	sum->holes += part->holes;
	for (size_t i = 0; i < REASON_COUNT; i++) {
		sum->not_shared[i].files += part->not_shared[i].files;
		sum->not_shared[i].bytes += part->not_shared[i].bytes;
	}
}

void report_wrote(struct report *report, enum reason reason, uint64_t bytes)
{
	report->written += bytes;
	report->not_shared[reason].bytes += bytes;
}
