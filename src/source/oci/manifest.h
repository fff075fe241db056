/* From the documents of an OCI layout, or of docker save, to the layers of one image. */
#pragma once

#include "base/diagnostics.h"
#include "image/range.h"

#define OCI_MARKER "oci-layout"
#define OCI_INDEX "index.json"
#define OCI_BLOBS "blobs/sha256"
#define DOCKER_MANIFEST "manifest.json"

/* The files of the folder or the tar. */
struct oci_files {
	/* Sets *range and returns 1, or returns 0 if there is no such regular file. */
	int (*find)(void *context, const char *name, struct range *range, struct error *err);
	void *context;
};

struct oci_layer {
	const char *name; /* of its file */
	struct range range;
	const char *digest;
	bool is_of_unpacked; /* the digest is that of the tar inside any compression */
};

struct oci_layers {
	ARRAY(struct oci_layer) list; /* the lowest first */
	struct arena arena;
};

void oci_layers_cleanup(struct oci_layers *layers);

/* Whether there is a manifest.json, and it is one of docker save: 1, 0, or a failure. */
int oci_has_docker_manifest(const struct oci_files *files, struct error *err);

/* `choice` is as for oci_choose(). The layers exist, but their digests are yet to be checked. */
int oci_find_layers(const struct oci_files *files, const char *choice,
		    struct diagnostics *diagnostics, struct oci_layers *layers, struct error *err);
