/*
 * A libarchive.so.13 with two habits of later versions: it counts no holes in a file that is all
 * hole, and reports a name that it cannot convert as EFTYPE. $QUIRKS_REAL names the real library.
 */
#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#define ERRNO_FILE_TYPE 134
#define REAL(name) ((__typeof__(name) *)dlsym(dlopen(getenv("QUIRKS_REAL"), RTLD_NOW), #name))

int archive_errno(struct archive *archive)
{
	int number = REAL(archive_errno)(archive);

	return number == EILSEQ ? ERRNO_FILE_TYPE : number;
}

/* With $QUIRKS_NO_HOLES it counts none in any file. */
int archive_entry_sparse_count(struct archive_entry *entry)
{
	static int is_inside; /* the real library's reset calls this */
	la_int64_t offset, length, total = 0;
	int count = REAL(archive_entry_sparse_count)(entry);

	if (is_inside)
		return count;
	is_inside = 1;
	REAL(archive_entry_sparse_reset)(entry);
	is_inside = 0;
	while (REAL(archive_entry_sparse_next)(entry, &offset, &length) == ARCHIVE_OK)
		total += length;
	return total == 0 || getenv("QUIRKS_NO_HOLES") ? 0 : count;
}
