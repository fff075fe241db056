/* Which of the images in a layout or a saved tar is meant: the CHOICE of SOURCE:CHOICE. */
#pragma once

#include "base/diagnostics.h"
#include "base/json.h"

/* One image under one name. An image with two names is two of these. */
struct oci_image {
	const char *name;         /* NULL if it has none */
	const char *tag;          /* a shorter name beside that, or NULL */
	const char *platform;     /* such as linux/arm64/v8; NULL until it has been looked up */
	const char *digest;       /* of its manifest, or in docker's form of its configuration */
	const char *index;        /* the digest under which the layout lists it */
	const struct json *entry; /* its descriptor, or its element of manifest.json */
};

typedef ARRAY(struct oci_image) oci_image_array;

/* Whether every part of `choice`, between @ signs, names the image, its platform or its digest. */
bool oci_image_fits(const struct oci_image *image, const char *choice, bool is_exact);

/*
 * Finds the one image that fits `choice`, which may be NULL. Among the platforms of a single name,
 * this machine's is taken, with a note. Messages do not name the source.
 */
int oci_choose(const oci_image_array *images, const char *choice, struct diagnostics *diagnostics,
	       const struct oci_image **result, struct error *err);
