# shellcheck shell=bash
# Scratch filesystems, and a folder of programs that any user can reach.

# shellcheck source=tools/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tools/lib/common.sh"

install_programs() {
	mkdir -p "$SCRATCH/bin" "$SCRATCH/real"
	cp "$BUILD"/tests/{race,deny,stall,stutter.so,quirks.so,meanwhile.so} "$TOP"/tests/helpers/{blocks,calls,cuts,edits,flawed,images,kernels,slow-clients} "$SCRATCH/bin"
	python3 -m zipapp "$TOP/tests/helpers/stacks" -p /usr/bin/python3 -o "$SCRATCH/bin/stacks"
	cp "$(unpacked_program busybox-static busybox)" "$(unpacked_program nginx nginx)" "$SCRATCH/bin"
	cp "$BUILD/src/vcpio" "$SCRATCH/real"
	ln -s ../real/vcpio "$SCRATCH/bin/vcpio"
	if [[ -n ${VCPIO_TEST_FILES:-} ]]; then
		rm "$SCRATCH/bin/vcpio"
		printf '#!/bin/sh\nulimit -n %d && exec %s "$@"\n' "$VCPIO_TEST_FILES" \
			"$SCRATCH/real/vcpio" >"$SCRATCH/bin/vcpio"
	fi
	chmod -R a+rx "$SCRATCH/bin" "$SCRATCH/real"
}

setup_suite() {
	umask 022
	export BUILD=${VCPIO_BUILD:?run the tests with tools/test} SCRATCH
	SCRATCH=$(mktemp -d /var/tmp/vcpio-test.XXXXXX)
	chmod 755 "$SCRATCH"
	install_programs
	export PATH=$SCRATCH/bin:$PATH
	mkdir "$SCRATCH"/{xfs,btrfs,ext4}
	is_root || return 0
	make_filesystem xfs "$SCRATCH/xfs" 12G
	make_filesystem btrfs "$SCRATCH/btrfs" 4G
	make_filesystem ext4 "$SCRATCH/ext4" 8G
	if [[ -e /dev/fuse && $(stat -c %a /dev/fuse) != 666 ]]; then
		mknod -m 666 "$SCRATCH/ext4/fuse" c 10 229
		mount --bind "$SCRATCH/ext4/fuse" /dev/fuse
	fi
}

teardown_suite() {
	remove_scratch "$SCRATCH"
}
