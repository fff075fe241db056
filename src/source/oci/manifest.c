/*
 * An OCI layout has index.json, which lists manifests and further indexes by their digests. A
 * manifest lists a configuration and the layers, and each of those is the file blobs/sha256/DIGEST.
 * docker save has manifest.json, which lists the same two by their file names. Since version 25 it
 * writes both forms at once, but its index may name platforms whose blobs it has left out.
 */
#include "source/oci/manifest.h"

#include "base/path.h"
#include "base/text.h"
#include "source/oci/choice.h"
#include "source/oci/digest.h"

#define DOCUMENT_MAX (16 * MIB)
#define DOCUMENTS_MAX (512 * MIB) /* of all, once they are parsed */
#define DESCRIPTORS_MAX 100000
#define NESTING_MAX 8

struct catalogue {
	const struct oci_files *files;
	struct arena *arena;
	bool is_docker;
	oci_image_array images;
	size_t descriptors;
	struct error *err;
};

static void catalogue_cleanup(struct catalogue *catalogue)
{
	free(catalogue->images.items);
}

void oci_layers_cleanup(struct oci_layers *layers)
{
	free(layers->list.items);
	arena_cleanup(&layers->arena);
}

static int damaged(const struct catalogue *catalogue, const char *name, const char *problem)
{
	return error_set(catalogue->err, -EBADMSG, "%s: %s; save or copy the image again", name,
			 problem);
}

static int find_file(const struct catalogue *catalogue, const char *name, struct range *range)
{
	int r = catalogue->files->find(catalogue->files->context, name, range, catalogue->err);

	return r == 0 ? damaged(catalogue, name, "is missing, and vcpio fetches nothing")
		      : MIN(r, 0);
}

/* Checks it against `digest`, if that is given. */
static int read_document(struct catalogue *catalogue, const char *name, const char *digest,
			 const struct json **result)
{
	AUTO_FREE char *text = NULL;
	struct range range;
	size_t start;
	int r = find_file(catalogue, name, &range);

	if (r != 0)
		return r;
	if (range.size > DOCUMENT_MAX || catalogue->arena->size > DOCUMENTS_MAX)
		return error_set(
			catalogue->err, -E2BIG,
			"%s: is past the limit of 16 MiB for a document, or 512 MiB for all", name);
	text = calloc(1, range.size + 1);
	if (!text)
		return error_memory(catalogue->err);
	r = image_read(range.image, text, range.size, range.offset, catalogue->err);
	if (r == 0 && digest)
		r = digest_check(range, digest, catalogue->err);
	if (r < 0)
		return error_context(catalogue->err, r, "%s", name);
	start = text_bom_size(text);
	r = json_parse(text + start, range.size - start, catalogue->arena, result);
	if (r == -ENOMEM)
		return error_memory(catalogue->err);
	return r < 0 ? damaged(catalogue, name, "is no JSON in UTF-8, or is cut short") : 0;
}

/* Finds the file name that a descriptor stands for. */
static int blob_of(struct catalogue *catalogue, const struct json *descriptor,
		   struct oci_layer *blob)
{
	const char *digest = json_text(descriptor, "digest") ?: "";
	AUTO_FREE char *name = path_join("blobs", digest);

	if (!digest_is_valid(digest))
		return error_set(catalogue->err, -EBADMSG,
				 "names a blob by '%.80s', which is no sha256 or sha512 digest",
				 digest);
	if (name)
		*strchr(name, ':') = '/';
	*blob = (struct oci_layer){ .name = name ? arena_string(catalogue->arena, name) : NULL,
				    .digest = digest };
	return blob->name ? 0 : error_memory(catalogue->err);
}

static int read_blob(struct catalogue *catalogue, const struct json *descriptor,
		     const struct json **result)
{
	struct oci_layer blob;
	int r = blob_of(catalogue, descriptor, &blob);

	return r != 0 ? r : read_document(catalogue, blob.name, blob.digest, result);
}

/* The digest that a file of docker save is named after, as in blobs/sha256/HEX or HEX.json. */
static const char *digest_in_name(struct catalogue *catalogue, const char *name)
{
	const char *digits = path_name(name);
	char digest[sizeof("sha256:") + 256 / 4];

	digits = strchr(digits, ':') ? strchr(digits, ':') + 1 : digits;
	snprintf(digest, sizeof(digest), "sha256:%s", digits);
	return digest_is_valid(digest) && strcspn(digits, ".") == 256 / 4
		       ? arena_string(catalogue->arena, digest)
		       : NULL;
}

/* `manifest` is set only for the OCI form. */
static int read_configuration(struct catalogue *catalogue, const struct oci_image *image,
			      const struct json **manifest, const struct json **configuration)
{
	const char *name = json_text(image->entry, "Config");
	int r;

	if (catalogue->is_docker)
		return read_document(catalogue, name, digest_in_name(catalogue, name),
				     configuration);
	r = read_blob(catalogue, image->entry, manifest);
	return r < 0 ? r : read_blob(catalogue, json_member(*manifest, "config"), configuration);
}

/* A configuration and a descriptor's "platform" have the same keys. NULL if they are missing. */
static int platform_of(struct catalogue *catalogue, const struct json *object, const char **result)
{
	const char *os = json_text(object, "os"), *machine = json_text(object, "architecture");
	const char *variant = json_text(object, "variant") ?: "";
	char platform[NAME_MAX];

	if (!os || !machine)
		return 0;
	snprintf(platform, sizeof(platform), "%s/%s%s%s", os, machine, *variant ? "/" : "",
		 variant);
	*result = arena_string(catalogue->arena, platform);
	return *result ? 0 : error_memory(catalogue->err);
}

static int add_image(struct catalogue *catalogue, struct oci_image image)
{
	return array_push(&catalogue->images, image) < 0 ? error_memory(catalogue->err) : 0;
}

/* Signatures, attestations and the like are listed beside the images that they are about. */
static bool is_artifact(const struct json *descriptor)
{
	const char *type = json_text(descriptor, "artifactType");

	return (type && !strstr(type, "image.config") && !strstr(type, "container.image")) ||
	       json_member(json_member(descriptor, "annotations"), "vnd.docker.reference.type") ||
	       strcmp(json_text(json_member(descriptor, "platform"), "os") ?: "", "unknown") == 0;
}

/* An image takes its names from the outermost index that gives any. */
static int list_index(struct catalogue *catalogue, const struct json *index,
		      const struct oci_image *outer, unsigned depth)
{
	json_each(descriptor, json_member(index, "manifests")) {
		const struct json *notes = json_member(descriptor, "annotations"), *inner = NULL;
		const char *type = json_text(descriptor, "mediaType") ?: "";
		struct oci_image image = *outer;
		int r;

		if (++catalogue->descriptors > DESCRIPTORS_MAX || depth == NESTING_MAX)
			return error_set(catalogue->err, -E2BIG,
					 "lists more than %d images, or indexes more than %d deep",
					 DESCRIPTORS_MAX, NESTING_MAX);
		if (is_artifact(descriptor))
			continue;
		image.tag = image.tag ?: json_text(notes, "org.opencontainers.image.ref.name");
		image.name = image.name ?: json_text(notes, "io.containerd.image.name") ?: image.tag;
		image.digest = json_text(descriptor, "digest") ?: "";
		image.index = image.index ?: image.digest;
		image.entry = descriptor;
		r = platform_of(catalogue, json_member(descriptor, "platform"), &image.platform);
		if (r == 0 && (strstr(type, "image.index") || strstr(type, "manifest.list")))
			r = read_blob(catalogue, descriptor, &inner);
		if (r == 0)
			r = inner ? list_index(catalogue, inner, &image, depth + 1)
				  : add_image(catalogue, image);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool is_docker_entry(const struct json *entry)
{
	return json_text(entry, "Config") && json_member(entry, "Layers");
}

static int list_docker(struct catalogue *catalogue, const struct json *manifest)
{
	json_each(entry, manifest) {
		const char *configuration = json_text(entry, "Config");
		const struct json *tag = json_first(json_member(entry, "RepoTags"));
		struct oci_image image = { .entry = entry };

		if (!configuration || !is_docker_entry(entry))
			return damaged(catalogue, DOCKER_MANIFEST, "lacks Config or Layers");
		image.digest = digest_in_name(catalogue, configuration) ?: configuration;
		image.index = image.digest;
		do {
			image.name = json_string(tag);
			image.tag = image.name ? strrchr(image.name, ':') : NULL;
			image.tag = image.tag ? image.tag + 1 : NULL;
			if (add_image(catalogue, image) < 0)
				return -ENOMEM;
		} while (tag && (tag = tag->next));
	}
	return 0;
}

/* An image that cannot be read has no platform here, and fails only if it is the one chosen. */
static int look_up_platforms(struct catalogue *catalogue)
{
	array_each(image, &catalogue->images) {
		const struct json *manifest = NULL, *configuration = NULL;
		int r = image->platform
				? 0
				: read_configuration(catalogue, image, &manifest, &configuration);

		if (r == 0)
			r = platform_of(catalogue, configuration, &image->platform);
		if (r < 0 && r != -EBADMSG)
			return r;
		error_cleanup(catalogue->err);
	}
	return 0;
}

static int list_images(struct catalogue *catalogue, bool is_docker)
{
	const struct json *document = NULL;
	int r = read_document(catalogue, is_docker ? DOCKER_MANIFEST : OCI_INDEX, NULL, &document);

	catalogue->is_docker = is_docker;
	catalogue->images.count = 0;
	if (r == 0)
		r = is_docker ? list_docker(catalogue, document)
			      : list_index(catalogue, document, &(struct oci_image){ 0 }, 0);
	return r < 0 ? r : look_up_platforms(catalogue);
}

/* A layer of docker's old form is named after no digest of its bytes, but has `diff_id`. */
static int describe_layer(struct catalogue *catalogue, const struct json *entry,
			  const char *diff_id, struct oci_layer *layer)
{
	const char *type = json_text(entry, "mediaType") ?: "tar";
	int r = catalogue->is_docker ? 0 : blob_of(catalogue, entry, layer);

	if (r != 0)
		return r;
	if (!strstr(type, "tar") || strstr(type, "encrypted"))
		return error_set(catalogue->err, -EMEDIUMTYPE,
				 "%s: is of the type %.100s, and no layer that vcpio can unpack",
				 layer->name, type);
	if (!catalogue->is_docker)
		return 0;
	layer->name = json_string(entry) ?: "";
	if (text_starts_with(layer->name, OCI_BLOBS))
		layer->digest = digest_in_name(catalogue, layer->name);
	layer->is_of_unpacked = !layer->digest;
	layer->digest = layer->digest ?: diff_id;
	return layer->digest && digest_is_valid(layer->digest)
		       ? 0
		       : damaged(catalogue, layer->name, "has no digest in the configuration");
}

static int list_layers(struct catalogue *catalogue, const struct oci_image *image,
		       struct oci_layers *layers)
{
	const struct json *manifest = NULL, *configuration = NULL, *diff_id;
	int r = read_configuration(catalogue, image, &manifest, &configuration);

	if (r < 0)
		return r;
	diff_id = json_first(json_member(json_member(configuration, "rootfs"), "diff_ids"));
	json_each(entry, json_member(manifest ?: image->entry, manifest ? "layers" : "Layers")) {
		struct oci_layer layer = { 0 };

		r = describe_layer(catalogue, entry, json_string(diff_id), &layer);
		if (r == 0)
			r = find_file(catalogue, layer.name, &layer.range);
		if (r != 0)
			return r;
		if (array_push(&layers->list, layer) < 0)
			return error_memory(catalogue->err);
		diff_id = diff_id ? diff_id->next : NULL;
	}
	return diff_id ? damaged(catalogue, image->digest,
				 "has fewer layers than its configuration")
		       : 0;
}

int oci_has_docker_manifest(const struct oci_files *files, struct error *err)
{
	AUTO(arena) struct arena arena = { 0 };
	struct catalogue catalogue = { .files = files, .arena = &arena, .err = err };
	const struct json *manifest = NULL;
	int r = read_document(&catalogue, DOCKER_MANIFEST, NULL, &manifest);

	if (r < 0 && r != -EBADMSG && r != -E2BIG)
		return r;
	error_cleanup(err);
	return is_docker_entry(json_first(manifest));
}

static bool any_fits(const oci_image_array *images, const char *choice)
{
	array_each(image, images)
		if (oci_image_fits(image, choice, false))
			return true;
	return false;
}

int oci_find_layers(const struct oci_files *files, const char *choice,
		    struct diagnostics *diagnostics, struct oci_layers *layers, struct error *err)
{
	AUTO(catalogue)
	struct catalogue catalogue = { .files = files, .arena = &layers->arena, .err = err };
	const struct oci_image *image = NULL;
	struct range unused;
	int has_docker = files->find(files->context, DOCKER_MANIFEST, &unused, err);
	int has_index =
		has_docker < 0 ? has_docker : files->find(files->context, OCI_INDEX, &unused, err);
	int r = has_index < 0 ? has_index : list_images(&catalogue, has_docker);

	if (r == 0 && has_docker && has_index && !any_fits(&catalogue.images, choice))
		r = list_images(&catalogue, false);
	if (r == 0)
		r = oci_choose(&catalogue.images, choice, diagnostics, &image, err);
	return r != 0 ? r : list_layers(&catalogue, image, layers);
}
