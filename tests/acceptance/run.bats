#!/usr/bin/env bats
# vcpio run on real work, as an ordinary user. Run by tools/acceptance.
# shellcheck disable=SC2016 # the guest's shell expands them

load ../common
load ../examples

export BATS_TEST_TIMEOUT=1500

# debian RELEASE: ./root, with a kernel, QEMU, and a vcpio that is built there.
debian() {
	local packages=("${BUILD_PACKAGES[@]}" linux-image-cloud-amd64 tiny-initramfs qemu-system-x86 strace python3 perl xfsprogs)
	"$TOP/tools/lib/machine" bootstrap "$1" root --variant=apt --include="${packages[*]}"
	mkdir root/source
	cp -a "$TOP"/{meson.build,meson_options.txt,docs,src,tests,tools} root/source
	mount -t proc none root/proc
	inside 0 sh -c 'meson setup -Dtests=disabled -Dbuildtype=plain /build /source && meson install -C /build' >/dev/null
}

# inside ID COMMAND...
inside() {
	watched chroot --userspec="$1:$1" root env -i PATH=/usr/local/bin:/usr/bin "${@:2}" </dev/null 3>&-
}

debian_guest() {
	inside 65534 vcpio run --timeout 300 "$@"
}

check_statuses() {
	cd "$EXT4" || return
	debian "$1"
	install /dev/stdin root/check <<-'END'
		#!/bin/bash -e
		cat <(id -un)
		strace -o /tmp/trace id >/dev/null && grep -c ^execve /tmp/trace
		python3 -c 'import multiprocessing; print(multiprocessing.Pool(2).map(abs, [-1, -2]))'
		perl -e 'use strict; print "strict\n"'
		truncate -s 300M /tmp/disk
		mkfs.xfs -q "$(losetup --find --show /tmp/disk)"
		mount /dev/loop0 /run && grep -o '/run xfs' /proc/mounts
		exit 7
	END
	equal "$(exits 7 debian_guest --program={id,strace,grep,truncate,losetup,mkfs.xfs} --package={python3,perl} \
		--module={loop,xfs} -- ./check)" $'root\n1\n[1, 2]\nstrict\n/run xfs'
	for code in 0 3 255; do
		exits $code debian_guest -- sh -c "exit $code"
	done
	exits 139 debian_guest -- sh -c 'kill -SEGV $$'
	fails 125 "Kernel panic - not syncing: sysrq" debian_guest -- sh -c 'echo c >/proc/sysrq-trigger'
	fails 124 "timed out after 20 s" inside 65534 vcpio run --timeout 20 -- sleep 999
}

# Copies Debian's kernel to where the user can read it.
copy_kernel() {
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	cp -r "$(unpacked_package linux-image-cloud-amd64)" kernel
}

guest() {
	as_user env PATH="$SCRATCH/bin:/usr/bin" vcpio run --kernel kernel/boot/vmlinuz-* --timeout 600 "$@" </dev/null 3>&-
}

@test "on Debian 12, one command runs a script of real programs, and every kind of status comes back" {
	check_statuses bookworm
}

@test "on Debian 13, one command runs a script of real programs, and every kind of status comes back" {
	check_statuses trixie
}

@test "the kernel's selftests run from their folder" {
	local tests=(size:get_size timers:nanosleep exec:{non-regular,null-argv,recursion-depth}
		proc:{fd-001-lookup,proc-self-wchan,self,thread-self} futex:run.sh) options=() name
	for name in "${tests[@]}"; do options+=(--test "$name"); done
	copy_kernel
	tar -xf "$(unpacked_package linux-source-6.12)/usr/src/linux-source-6.12.tar.xz" --strip-components 1 \
		linux-source-6.12/{tools,scripts,include/uapi}
	# Not at the top, where the guest's /proc would hide the tests of that name.
	make -s -C tools/testing/selftests TARGETS="size timers exec proc futex" install INSTALL_PATH="$PWD/tests/suite" >/dev/null
	guest --package={coreutils,perl-base} --program={sed,grep} tests -- \
		/suite/run_kselftest.sh --override-timeout 300 "${options[@]}" | tee report
	# The runner exits with 0 whatever its tests do.
	equal "$(sed -n 's/^ok [0-9]* selftests: \(.*\): /\1:/p' report | sort)" "$(printf '%s\n' "${tests[@]}" | sort)"
}

@test "the recipe for the kernel's selftests runs them" {
	cd "$EXT4"
	link_kernel
	mkdir linux
	tar -xf "$(unpacked_package linux-source-6.12)/usr/src/linux-source-6.12.tar.xz" -C linux --strip-components 1 \
		linux-source-6.12/{tools,scripts,include/uapi}
	contains "$(recipe "The kernel's selftests")" $'\nok 1 selftests: size: get_size'
}

@test "an oops in a module that is named by its path gives 125 and the place of the fault" {
	local version
	copy_kernel
	version=$(kernel_version kernel)
	for package in "linux-headers-$version" "linux-headers-${version%-cloud-*}-common" "linux-kbuild-${version%.*}"; do
		cp -a "$(unpacked_package "$package")/usr" .
	done
	sed -i "s,/usr/src,$PWD&," "usr/src/linux-headers-$version/Makefile"
	text_file module/Kbuild 'obj-m := faulty.o'
	cat >module/faulty.c <<-'END'
		#include <linux/module.h>
		static int *volatile nowhere;
		static int crash(const char *text, const struct kernel_param *parameter) { return *nowhere; }
		module_param_call(crash, crash, NULL, NULL, 0200);
		MODULE_LICENSE("GPL");
	END
	make -s -C "usr/src/linux-headers-$version" M="$PWD/module" modules
	console=$(exits 125 guest --module module/faulty.ko -- sh -c 'echo 1 >/sys/module/faulty/parameters/crash' 2>&1)
	contains "$console" "BUG: kernel NULL pointer dereference"
	contains "$console" "RIP: 0010:crash+"
}

@test "strace is refused under a Debian 11 tree, and behind it works beside the tree's ls" {
	cd "$EXT4"
	"$TOP/tools/lib/machine" bootstrap bullseye debian11 --variant=essential
	message=$(exits 1 vcpio write --program strace debian11 -o image 2>&1)
	contains "$message" "strace is from --program and needs version GLIBC_"
	contains "$message" "/libc.so.6 from debian11 lacks"
	[[ ! -e image ]]
	echo 'program strace' >strace.list
	vcpio extract debian11 strace.list -C merged
	cmp {debian11,merged}/bin/ls
	equal "$(chroot merged strace -o /trace ls -d /etc)" /etc
	contains "$(<merged/trace)" "+++ exited with 0 +++"
}
