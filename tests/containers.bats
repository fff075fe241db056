#!/usr/bin/env bats
# Container images as sources.
# shellcheck disable=SC2016

load common

# commit COMMAND...: runs it in the root of oci:x, and adds what it has changed as a layer.
commit() {
	rm -rf bundle
	umoci unpack --image oci:x bundle
	(cd bundle/rootfs && "$@")
	umoci repack --image oci:x bundle
}

# An image by umoci, with deletions, an opaque folder and a hard link across layers; and ./theirs.
real_image() {
	needs_root
	umoci init --layout oci
	umoci new --image oci:x
	sample_tree tree
	text_file tree/etc/key TOPSECRET
	text_file tree/var/cache/old TOPSECRET
	chown 0:42 tree/etc/motd && chmod 2755 tree/etc/motd
	commit cp -a "$PWD/tree/." .
	commit sh -c 'rm etc/key && mkdir -m 1777 tmp && echo later >etc/later'
	text_file fresh/new new
	umoci insert --image oci:x --opaque fresh /var/cache
	images tar link.tar etc/again==etc/later
	umoci raw add-layer --image oci:x link.tar
	umoci raw unpack --image oci:x theirs
}

small_image() {
	images tar "$2.tar" etc/ "etc/name=$2"
	gzip -nf "$2.tar"
	images layout "$1" "$2" "$2.tar.gz"
}

largest_blob() {
	find oci/blobs -type f -printf '%s %p\n' | sort -n | tail -n 1 | cut -d ' ' -f 2
}

copy_image() {
	skopeo --insecure-policy --tmpdir "$PWD" copy -q "$@"
}

# bats test_tags=long
@test "an image gives the tree that umoci unpacks, in every form" {
	real_image
	vcpio write oci -o expected
	holds expected theirs
	equal "$(bsdtar --numeric-owner -tvf expected etc/motd | awk '{ print $1, $3, $4 }')" "-rwxr-sr-x 0 42"
	equal "$(bsdtar -tvf expected | grep -c 'link to etc/\(again\|later\)')" 1
	equal "$(grep -ac 'TOPSECRET\|\.wh\.' expected || true)" 0
	copy_image oci:oci:x oci-archive:oci.tar:x
	copy_image oci:oci:x docker-archive:old.tar:test:x
	copy_image --dest-compress-format zstd docker-archive:old.tar oci:zstd:x
	copy_image --dest-oci-accept-uncompressed-layers docker-archive:old.tar oci:plain:x
	images docker plain x new.tar
	gzip -k old.tar new.tar
	for source in oci.tar old.tar old.tar.gz new.tar new.tar.gz zstd plain; do
		vcpio write "$source" -o out
		cmp out expected
		[[ -d $source ]] || vcpio write - -o - < <(cat "$source") | cmp - expected
	done
	vcpio verify expected old.tar 2>/dev/null
	vcpio diff --times expected zstd
}

@test "--exclude is about an image's own files, whatever the layout's are called" {
	images tar 1.tar etc/key=TOPSECRET etc/a.json=1 blobs/x=2
	images tar 2.tar etc/copy==etc/a.json
	gzip 1.tar
	images layout oci x 1.tar.gz 2.tar
	tar -C oci -czf oci.tgz .
	for source in oci oci.tgz; do
		vcpio write --exclude '*.json' --exclude blobs --exclude key "$source" -o out
		equal "$(names_in out | xargs) $(bsdtar -xOf out etc/copy)" "etc etc/copy 1"
		equal "$(grep -ac TOPSECRET out || true)" 0
	done
}

# bats test_tags=long
@test "random stacks of layers agree with umoci" {
	needs_root
	count=${VCPIO_IMAGES:-150}
	agreed=$(images random "${VCPIO_IMAGES_SEED:-1}" "$count")
	((agreed > count / 3))
}

# bats test_tags=guest
@test "an image boots, and has a console although docker export's empty file is in it" {
	needs_root
	umoci init --layout oci
	umoci new --image oci:x
	busybox_tree tree
	touch tree/dev/console tree/etc/key
	guest_script tree/init <<<'echo "= $(ls /etc | xargs) $(stat -c %F /dev/console)"'
	commit cp -a "$PWD/tree/." .
	commit rm etc/key
	copy_image oci:oci:x docker-archive:saved.tar:test:x
	vcpio stage --freeze=never --strict saved.tar -o out
	contains "$(boot out)" "= motd character special file"
}

@test "an empty dev/console is left out of tars and folders, and verify warns of one in an image" {
	mkdir -p tree/dev tree/other/dev
	touch tree/dev/console tree/dev/null tree/other/dev/console
	tar -C tree -cf tar .
	for source in tree tar; do
		vcpio write $source -o out
		equal "$(names_in out | xargs)" "dev dev/null other other/dev other/dev/console"
	done
	pack tree >image
	contains "$(vcpio verify image 2>&1)" "/dev/console is a regular file, so the guest has no output"
}

# bats test_tags=long
@test "among several images nothing is guessed, and each choice that the error lists works" {
	for name in web db one two three; do small_image oci $name; done
	images index oci multi linux/s390x=one linux/arm/v7=two unknown/unknown=three
	fails 1 "has several images; to choose, put a colon and one of these behind the source: web, db, multi@linux/s390x, multi@linux/arm/v7" \
		vcpio write oci -o out
	fails 1 "source: multi@linux/s390x, multi@linux/arm/v7" vcpio write oci:multi -o out
	fails 1 "has no image mail; to choose" vcpio write oci:mail -o out
	[[ ! -e out ]]
	tar -C oci -cf oci.tar .
	for case in web=web db=db multi@linux/s390x=one linux/arm/v7=two multi@arm=two; do
		for source in oci oci.tar; do
			equal "$(vcpio write "$source:${case%=*}" -o - | bsdtar -xOf - etc/name)" "${case#*=}"
		done
	done
	equal "$(vcpio cat /dev/stdin:db etc/name < <(cat oci.tar))" db
	equal "$(vcpio cat - etc/name <<<"layer oci:db")" db
	mkdir plain
	fails 1 "plain:web: does not exist, and what is before :web is no container image" vcpio write plain:web -o out
}

@test "among the platforms of one name, this machine's is taken, with a line that says so" {
	[[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
	for name in one two; do small_image oci $name; done
	images index oci multi linux/arm64/v8=one linux/amd64=two
	contains "$(vcpio write oci -o out 2>&1)" "oci: has several platforms, and this machine's linux/amd64 is taken"
	equal "$(bsdtar -xOf out etc/name) $(vcpio cat oci:linux/arm64 etc/name)" "two one"
	small_image lone one
	images index lone arm linux/arm64=one
	contains "$(vcpio write lone -o out 2>&1)" "lone: is for linux/arm64, which is not this machine's platform"
	equal "$(vcpio cat lone:linux/arm64/v8 etc/name)" one
	fails 1 "source: arm@linux/arm64" vcpio write lone:amd64 -o out
}

@test "what is nearly an image is refused, with what to do" {
	small_image oci x
	copy_image oci:oci:x dir:plain
	fails 1 "is an image in the dir: form of skopeo; copy it to an oci: one" vcpio write plain -o out
	copy_image oci:oci:x docker-archive:saved.tar:test:x
	mkdir unpacked && tar -C unpacked -xf saved.tar
	fails 1 "is an unpacked tar of docker save; give the tar itself" vcpio write unpacked -o out
	fails 1 "with no transport of skopeo before it" vcpio write docker-archive:saved.tar -o out
}

@test "docker's old form may have several images, a layer as a symlink, and compressed layers" {
	images tar layer.tar etc/name=one
	diff_id=sha256:$(sha256sum <layer.tar | cut -d ' ' -f 1)
	mkdir -p saved/{a,b}
	gzip <layer.tar >saved/a/layer.tar
	ln -s ../a/layer.tar saved/b/layer.tar
	jq -n --arg id "$diff_id" '{rootfs: {diff_ids: [$id]}}' >saved/one.json
	jq -n --arg id "$diff_id" '{rootfs: {diff_ids: [$id, $id]}}' >saved/two.json
	echo '[{"Config": "one.json", "RepoTags": ["one:latest", "uno:1"], "Layers": ["a\/layer.tar"]},
	       {"Config": "two.json", "RepoTags": ["x.example/two:2"], "Layers": ["a/layer.tar", "b/layer.tar"]}]' >saved/manifest.json
	tar -C saved -cf saved.tar .
	fails 1 "source: one:latest, uno:1, x.example/two:2" vcpio write saved.tar -o out
	for choice in one uno:1 two:2; do equal "$(vcpio cat "saved.tar:$choice" etc/name)" one; done
	images tar layer.tar etc/name=bad
	gzip <layer.tar >saved/a/layer.tar
	tar -C saved -cf saved.tar .
	fails 1 "a/layer.tar: is damaged, for it does not match its digest" vcpio write saved.tar:one -o out
}

# bats test_tags=long
@test "a missing or damaged file of an image is an error" {
	small_image whole x
	for blob in whole/blobs/sha256/* whole/index.json; do
		blob=${blob#whole/}
		for harm in "rm:missing" "truncate -s -1:cut short" "truncate -s +1:damaged"; do
			rm -rf oci && cp -r whole oci
			${harm%:*} "oci/$blob"
			tar -C oci -cf oci.tar .
			message=${harm#*:}
			[[ $blob == index.json || $message == missing ]] || message=damaged
			[[ $blob != index.json || $message != damaged ]] || continue
			fails 1 "$blob" vcpio write oci -o out
			fails 1 "$blob: is " vcpio write oci.tar -o out
			fails 1 "$message" vcpio write oci.tar -o out
		done
	done
	[[ ! -e out ]]
	jq '.manifests[0].digest = "sha256:../../x"' whole/index.json >oci/index.json
	fails 1 "no sha256 or sha512 digest" vcpio write oci -o out
	truncate -s 17M oci/index.json
	fails 1 "past the limit of 16 MiB" vcpio write oci -o out
}

@test "a layer may be empty, and a document's byte order mark is passed over" {
	images tar 1.tar etc/name=x
	: >2.tar
	images tar 3.tar && gzip 3.tar
	images layout oci x 1.tar 2.tar 3.tar.gz
	sed -i '1s/^/\xef\xbb\xbf/' oci/index.json
	equal "$(vcpio write oci -o - | bsdtar -xOf - etc/name)" x
}

@test "a tar with a manifest.json of another kind is a plain tar" {
	images tar tar 'manifest.json={"name": "app"}' index.json=x data/layer.tar=x
	equal "$(vcpio write tar -o - | bsdtar -tf - | xargs)" ". data data/layer.tar index.json manifest.json"
}

@test "the files of a layout are inputs: none is overwritten, and they decide privacy and the depfile" {
	small_image oci x
	for file in oci/index.json oci/oci-layout oci/blobs/sha256/*; do
		fails 1 "is both a file of a container image among the sources and the output" vcpio write oci -o "$file"
	done
	vcpio write oci -o out --depfile deps
	contains "$(<deps)" "$(largest_blob)"
	chmod 600 "$(largest_blob)"
	vcpio write oci -o private
	equal "$(stat -c %a out private | xargs)" "644 600"
}

@test "a mount of a layout follows its index, and a blob that is written anew" {
	small_image oci x
	mounted oci
	equal "$(bsdtar -xOf "$A" etc/name)" x
	images tar more.tar etc/.wh.name etc/other=plain
	images layout oci x x.tar.gz more.tar
	equal "$(names_in "$A" | xargs)" "etc etc/other"
	blob=$(largest_blob)
	cp "$blob" copy && mv copy "$blob"
	equal "$(bsdtar -xOf "$A" etc/other)" plain
}

@test "the files of a plain layer are read where they lie" {
	random_file tree/big 3000000
	tar -C tree -cf layer.tar big
	images layout oci x layer.tar
	TMPDIR=/nonexistent vcpio write oci -o - | bsdtar -xOf - big | cmp - tree/big
}
