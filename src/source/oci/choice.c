#include "source/oci/choice.h"

#include "base/path.h"
#include "base/text.h"

#define LISTED_MAX 20
#define SHORT_DIGEST 19 /* sha256: and twelve digits, as docker shows them */

#if defined(__x86_64__)
#define NATIVE_PLATFORM "linux/amd64"
#elif defined(__aarch64__)
#define NATIVE_PLATFORM "linux/arm64"
#elif defined(__riscv) && __riscv_xlen == 64
#define NATIVE_PLATFORM "linux/riscv64"
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define NATIVE_PLATFORM "linux/ppc64le"
#elif defined(__s390x__)
#define NATIVE_PLATFORM "linux/s390x"
#else
#define NATIVE_PLATFORM "none" /* the user has to choose */
#endif

static bool equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* As docker completes a name: the registry, library/ and :latest may be left out. */
static bool name_fits(const char *name, const char *word)
{
	for (const char *slash; name; name = (slash = strchr(name, '/')) ? slash + 1 : NULL)
		if (text_starts_with(name, word) &&
		    (!name[strlen(word)] || equal(name + strlen(word), ":latest")))
			return true;
	return false;
}

/* The system and the variant may be left out. */
static bool platform_fits(const char *platform, const char *word)
{
	if (platform && !text_starts_with(word, "linux") && text_starts_with(platform, "linux/"))
		platform += strlen("linux/");
	/* arm64 is v8 unless it says otherwise. */
	return platform &&
	       (path_is_within(platform, word) ||
		(text_starts_with(word, platform) && equal(word + strlen(platform), "/v8")));
}

static bool word_fits(const struct oci_image *image, const char *word, bool is_exact)
{
	if (equal(image->name, word) || equal(image->platform, word))
		return true;
	if (strlen(word) >= SHORT_DIGEST &&
	    (text_starts_with(image->digest, word) || text_starts_with(image->index, word)))
		return true;
	return !is_exact && *word &&
	       (equal(image->tag, word) || name_fits(image->name, word) ||
		platform_fits(image->platform, word));
}

bool oci_image_fits(const struct oci_image *image, const char *choice, bool is_exact)
{
	char copy[PATH_MAX], *rest = copy;

	if (!choice || equal(image->name, choice))
		return true;
	snprintf(copy, sizeof(copy), "%s", choice);
	while (rest)
		if (!word_fits(image, strsep(&rest, "@"), is_exact))
			return false;
	return true;
}

/* What a choice leaves of the images. */
struct fitting {
	const struct oci_image *first, *native;
	bool has_several, has_several_names, has_several_native;
};

static struct fitting fitting_of(const oci_image_array *images, const char *choice, bool is_exact)
{
	struct fitting fitting = { 0 };

	array_each(image, images) {
		if (!oci_image_fits(image, choice, is_exact))
			continue;
		fitting.first = fitting.first ?: image;
		fitting.has_several |= !equal(image->digest, fitting.first->digest);
		fitting.has_several_names |= !equal(image->name, fitting.first->name) &&
					     !equal(image->index, fitting.first->index);
		if (!equal(image->platform, NATIVE_PLATFORM) &&
		    !equal(image->platform, NATIVE_PLATFORM "/v8"))
			continue;
		fitting.native = fitting.native ?: image;
		fitting.has_several_native |= !equal(image->digest, fitting.native->digest);
	}
	return fitting;
}

/* Writes a short choice that takes this image and no other. */
static void put_choice(FILE *out, const oci_image_array *images, const struct oci_image *image,
		       bool with_platform)
{
	const char *name = image->name ?: "", *platform = image->platform ?: "";
	char choice[PATH_MAX];

	snprintf(choice, sizeof(choice), "%s", name);
	if (!*choice || with_platform || fitting_of(images, choice, true).has_several)
		snprintf(choice, sizeof(choice), "%s%s%s", name, *name && *platform ? "@" : "",
			 platform);
	if (!*choice || fitting_of(images, choice, true).has_several)
		snprintf(choice, sizeof(choice), "%.*s", SHORT_DIGEST, image->digest);
	fputs(choice, out);
}

static int refuse(const oci_image_array *images, const char *choice, bool has_none,
		  struct error *err)
{
	AUTO_FREE char *list = NULL;
	size_t size, count = 0;
	FILE *out = open_memstream(&list, &size);

	if (!out)
		return error_memory(err);
	array_each(image, images)
		if ((has_none || oci_image_fits(image, choice, false)) && count++ < LISTED_MAX) {
			fputs(count > 1 ? ", " : "", out);
			put_choice(out, images, image, has_none);
		}
	if (count > LISTED_MAX)
		fprintf(out, " and %zu more", count - LISTED_MAX);
	if (ferror(out) | fclose(out))
		return error_memory(err);
	return error_coded(err, -EINVAL, "choose-image",
			   "%s%s; to choose, put a colon and one of these behind the source: %s",
			   has_none ? "has no image " : "has several images",
			   has_none ? choice : "", list);
}

int oci_choose(const oci_image_array *images, const char *choice, struct diagnostics *diagnostics,
	       const struct oci_image **result, struct error *err)
{
	struct fitting fitting = fitting_of(images, choice, true);

	if (images->count == 0)
		return error_set(err, -ENODATA, "lists no container image");
	if (!fitting.first)
		fitting = fitting_of(images, choice, false);
	*result = fitting.has_several ? fitting.native : fitting.first;
	if (!*result ||
	    (fitting.has_several && (fitting.has_several_names || fitting.has_several_native)))
		return refuse(images, choice, !fitting.first, err);
	if (fitting.has_several)
		diagnose_note(diagnostics, "native-platform", "",
			      "has several platforms, and this machine's %s is taken",
			      (*result)->platform);
	else if (!choice && (*result)->platform &&
		 !platform_fits((*result)->platform, NATIVE_PLATFORM))
		diagnose_note(diagnostics, "foreign-platform", "",
			      "is for %s, which is not this machine's platform",
			      (*result)->platform);
	return 0;
}
