/* The value of mount's -o, as mount(8) and fstab pass it. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "cli/options.h"

/*
 * Meant for mount(8) or systemd, without effect on FUSE, or overruled: a mount is always nosuid and
 * nodev. Each of these may also begin with "no".
 */
static const char *const ignored[] = {
	"",          "defaults",    "auto",      "fail",     "_netdev",  "user",
	"user=*",    "users",       "group",     "owner",    "x-*",      "X-*",
	"comment=*", "helper=*",    "uhelper=*", "dev",      "suid",     "default_permissions",
	"relatime",  "strictatime", "diratime",  "lazytime", "iversion", "mand",
	"silent",    "loud",        NULL,
};

static const char *const for_fuse[] = {
	"ro",    "rw",      "exec",        "noexec",       "nosuid",     "nodev", "sync",
	"async", "dirsync", "allow_other", "auto_unmount", "*context=*", NULL,
};

static bool is_among(const char *option, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, option, 0) != 0)
		patterns++;
	return *patterns != NULL;
}

static bool is_ignored(const char *option)
{
	return is_among(option, ignored) ||
	       (text_starts_with(option, "no") && option[2] && is_among(option + 2, ignored));
}

static int apply(struct settings *settings, const char *option, struct error *err)
{
	static const char source[] = "source=";
	size_t length = strcspn(option, "=");
	const struct option_spec *spec = option_find(FOR_MOUNT, option, length);
	int r = 0;

	/* mount(8) has a bare "owner" of its own. */
	if (spec && !is_ignored(option))
		return option_apply(spec, settings, option[length] ? option + length + 1 : NULL,
				    err);
	if (text_starts_with(option, source))
		r = array_push(&settings->more_sources, option + strlen(source));
	else if (fnmatch("?(no)symfollow", option, FNM_EXTMATCH) == 0)
		settings->mount.forbids_symlinks = *option == 'n';
	else if (fnmatch("?(no)atime", option, FNM_EXTMATCH) == 0)
		settings->mount.skips_atime = *option == 'n';
	else if (is_among(option, for_fuse))
		r = array_push(&settings->mount.fuse_options, option);
	else if (!is_ignored(option))
		return error_set(err, -EINVAL, "unknown mount option %s", option);
	return r < 0 ? error_memory(err) : 0;
}

/* Ends the option at `text` in place, and returns the next or NULL. "\," is a comma. */
static char *cut_option(char *text)
{
	char *to = text, *next;

	for (; *text && *text != ','; text++) {
		if (*text == '\\' && (text[1] == ',' || text[1] == '\\'))
			text++;
		*to++ = *text;
	}
	next = *text ? text + 1 : NULL;
	*to = '\0';
	return next;
}

int set_mount_options(struct settings *settings, const char *value, struct error *err)
{
	char *option = arena_string(&settings->strings, value);
	int r = option ? 0 : error_memory(err);

	while (r == 0 && option) {
		char *next = cut_option(option);

		r = apply(settings, option, err);
		option = next;
	}
	return r;
}
