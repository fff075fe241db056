vcpio-containers(7)

# NAME

vcpio-containers - make an initramfs of a container image

# DESCRIPTION

```
$ umoci init --layout images && umoci new --image images:web
$ umoci insert --image images:web tree /
$ umoci insert --image images:web --whiteout /etc/motd
$ vcpio write -q images -o initrd
$ vcpio list initrd
.
bin
bin/sh
etc
init
```

A container image is a source for *vcpio*(1), and yields its root filesystem. The example starts from
the files that that page makes. vcpio reads these forms, with gzip, zstd or plain layers:

- An OCI layout as a folder, as umoci, *buildah push* and *skopeo copy* make it.
- The same as a tar, as from *podman save --format oci-archive*.
- A tar from *docker save*, of any version since 1.10.

A tar may be compressed, or come through a pipe. vcpio fetches nothing from a registry, so use
*skopeo copy docker://*_NAME_ *oci:*_FOLDER_ first. Reading an image needs libarchive and libcrypto.

The layers are unpacked in order, with their owners, modes, devices, hard links and whiteouts. A
whiteout removes from the lower layers of its own image, and not from an earlier source. Every blob
is checked against its digest, and one that is missing or damaged is an error.

The image's entry point, user and environment are not used. The kernel starts _/init_, so the image
or a later source must have one.

A mount of a layout follows its _index.json_, so it serves the new image once a tag has moved.

To pack the files of a layout themselves, name the folder on a *tree* line of a list.

# CHOOSING AN IMAGE

```
$ umoci new --image images:db && umoci insert --image images:db overlay /
$ vcpio list images || echo "status $?"
vcpio: /home/me/images: has several images; to choose, put a colon and one of these behind the source: web, db
status 1
$ vcpio cat images:db etc/motd
welcome
```

Where a layout or a tar has several images, write the source as _SOURCE_:_CHOICE_. That also works on
a *layer* line of a list, and for a pipe as _/dev/stdin_:_CHOICE_. If a file of the whole name
exists, that file is meant.

_CHOICE_ is a name such as _debian:13_, a platform such as _linux/arm64_, or a digest with at least
twelve of its digits. Join two of them with an @, as in _debian:13@linux/arm64_. A name may be
shortened to its tag, or lose its registry and _:latest_. A platform may lose its system and variant.

If one name has images for several platforms, vcpio takes that of this machine, and says so in one
line. Signatures and attestations are passed over.

# SPACE AND TIME

The files of a compressed layer are unpacked into a spool, also those that a later layer removes. See
*vcpio-flatten*(7) for where that goes. The files of a plain layer are read where they lie.

The blobs count as source files. If one of them is private, as umoci makes them, so is the archive
unless you give *--mode*.

# SEE ALSO

*vcpio*(1), *vcpio-sources*(7), *vcpio-list*(5)
