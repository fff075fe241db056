#!/usr/bin/env bats
# --depfile and --list-dir, as make and ninja use them.

load common
load installed

project() {
	small_root
	program /bin/tool
	text_file "overlay/etc/a b#c\$d:e" one
	text_file guest/motd hello
	printf 'program tool\nfile /motd motd 644 0 0\nfile /empty /dev/null 644 0 0\noptional file /late late 644 0 0\n' >guest/list
	SOURCES=(--sysroot root --list-dir guest guest/list overlay)
}

# runs COUNT BUILDER: it calls vcpio so often, leaves a current image, and has no more to do.
runs() {
	equal "$("$2" | grep -c 'vcpio write')" "$1"
	vcpio write -q "${SOURCES[@]}" -o - | cmp - initrd
	equal "$("$2" | grep -c 'vcpio write')" 0
}

follows_every_change() {
	runs 1 "$1"
	touch unrelated
	runs 0 "$1"
	echo two >overlay/etc/a*
	runs 1 "$1"
	touch guest/list # which leaves the image's bytes as they are
	runs 1 "$1"
	rm -r overlay/etc
	runs 1 "$1"
	text_file guest/late text
	runs 1 "$1"
	text_file older text
	touch -d 2001-01-01 older
	mv older guest/motd
	runs 1 "$1"
	mkdir guest/{v1,v2} guest/links
	for version in v1 v2; do text_file guest/$version/deep/file $version; done
	ln -s ../v1 guest/links/current
	echo 'file /linked links/current/deep/file 644 0 0' >>guest/list
	runs 1 "$1"
	ln -sfn ../v2 guest/links/current
	runs 1 "$1"
	library "$LIBS"/liba.so
	program /bin/tool "root$LIBS/liba.so" -Wl,-rpath,/opt
	runs 1 "$1"
	library /opt/liba.so
	runs 1 "$1"
}

# ninja_file ARGUMENT...
ninja_file() {
	printf 'rule vcpio\n command = vcpio write -q %s --depfile initrd.d -o initrd\n depfile = initrd.d\nbuild initrd: vcpio\n' "$*" >build.ninja
}

# bats test_tags=long
@test "make remakes the image after each kind of change, and only then" {
	project
	printf 'MAKEFLAGS += -r\ninitrd:\n\tvcpio write -q %s --depfile $@.d -o $@\n-include initrd.d\n' "${SOURCES[*]}" >Makefile
	follows_every_change make
}

# bats test_tags=long
@test "ninja does the same" {
	project
	ninja_file "${SOURCES[@]}"
	follows_every_change ninja
}

@test "ninja comes to rest with this machine's programs, which depend on the root folder" {
	mkdir overlay
	text_file guest/list 'program cat'
	ninja_file guest/list overlay
	ninja
	equal "$(ninja)" "ninja: no work to do."
}

@test "a rule that stages in place keeps its sources when they add nothing" {
	sample_tree
	vcpio write -q tree -o initrd
	text_file overlay/file one
	printf 'initrd:\n\tvcpio stage -q --freeze=never $@ overlay --depfile $@.d -o $@\n-include initrd.d\n' >Makefile
	for _ in 1 2; do make -rsB; done
	echo two >overlay/file
	make -rs
	equal "$(vcpio cat initrd file)" two
}

@test "an image inside its own source does not make the rule run for ever" {
	text_file file text
	printf 'initrd:\n\tvcpio write -q . --depfile $@.d -o $@\n-include initrd.d\n' >Makefile
	make -rs
	make -rq
	equal "$(names_in initrd | xargs)" "Makefile file"
}

@test "a name that a rule cannot hold makes it run every time, and is told" {
	# shellcheck disable=SC2016
	text_file 'tree/$(shell touch run);x' text
	printf 'initrd:\n\tvcpio write -q tree --depfile $@.d -o $@\n-include initrd.d\n' >Makefile
	for _ in 1 2; do contains "$(make -rs 2>&1)" "a rule cannot name tree/"; done
	[[ ! -e run ]]
}

@test "an edit after a file was read leaves the rule out of date" {
	text_file tree/file old
	# shellcheck disable=SC2016 # that variable is make's
	printf 'initrd:\n\t$(FIRST) vcpio write -q tree --depfile $@.d -o $@\n-include initrd.d\n' >Makefile
	MEANWHILE='sleep 0.1 && touch tree' make -rs FIRST="LD_PRELOAD=$SCRATCH/bin/meanwhile.so"
	fails 1 "" make -rq
	make -rs
	make -rq
}

@test "stage names its kernel, a dry run writes no rule, and a stream cannot have one" {
	sample_tree
	mkdir -p boot/entries
	kernels bzimage 6.1.0 >vmlinuz
	vcpio stage -q --freeze=never tree -o boot/initrd --depfile rule --dry-run
	[[ ! -e rule ]]
	vcpio stage -q --freeze=never tree -o boot/initrd --depfile rule --kernel vmlinuz --entry boot/entries
	grep -qx vmlinuz: rule
	fails 2 "--depfile needs an archive with a name" vcpio write tree -o - --depfile rule
	fails 2 "--depfile needs another name than the archive" vcpio write tree -o rule --depfile rule
	fails 1 "/dev/null: is not a file, which --depfile needs" vcpio write tree -o /dev/null --depfile rule
}
