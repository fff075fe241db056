#include "boot/grub.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"

#define ADVICE                                                                                     \
	"for its menu, make /boot/vmlinuz-VERSION and initrd.img-VERSION, and run update-grub"

/* From the top of /boot or of an ESP. */
static const char *const configs[] = { "grub/grub.cfg", "grub2/grub.cfg", "EFI/debian/grub.cfg",
				       "EFI/ubuntu/grub.cfg" };

/* Some builds of GRUB have a command that reads entries. Debian's have none. */
static bool ignores_entries(const char *config)
{
	AUTO(array) byte_array text = { 0 };

	return io_read_file(config, &text) == 0 && !strstr(text.items, "blscfg") &&
	       !strstr(text.items, "bls_import");
}

/* The folder above loader/entries, which need not exist yet. A new string, or NULL. */
static char *top_of(const char *entries)
{
	size_t length = strlen(entries);
	AUTO_FREE char *plain = NULL, *loader = NULL;

	while (length > 1 && entries[length - 1] == '/')
		length--;
	plain = strndup(entries, length);
	loader = plain ? path_folder(plain) : NULL;
	return loader ? path_folder(loader) : NULL;
}

void grub_note_unread_entries(const char *entries, warn_fn note)
{
	AUTO_FREE char *top = top_of(entries);
	AUTO_FREE char *systemd_boot = top ? path_join(top, "EFI/systemd") : NULL;

	if (!systemd_boot || access(systemd_boot, F_OK) == 0)
		return;
	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		AUTO_FREE char *config = path_join(top, configs[i]);

		if (config && ignores_entries(config)) {
			note("note: the GRUB of %s reads no loader entries; " ADVICE, config);
			return;
		}
	}
}
