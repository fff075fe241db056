#!/usr/bin/env bats
# A thousand hosts on Debian's image. Run by tools/acceptance.

load ../common

export BATS_TEST_TIMEOUT=1500

# set_version NAME NUMBER: by a rename, so that nobody sees half of it. All versions are equally long.
set_version() {
	printf '%4s=%06d\n' "$1" "$2" >new
	if [[ $1 == site ]]; then mv new common/etc/site; else mv new "hosts/$1/etc/hostname"; fi
}

thousand_hosts() {
	install -m 644 "$(debian_initrd linux-image-amd64)" base.img
	mkdir -p common/etc hosts/{1..1000}/etc
	for name in site {1..1000}; do set_version "$name" 0; done
	mounted --pin --mtime 0 --each hosts base.img common
	serve mnt
}

etags() {
	fetch -I "$URL/[1-1000]/initramfs.cpio" | grep -i '^etag' | cat -n
}

# changed OLD NEW: the hosts whose ETags differ.
changed() {
	paste "$1" "$2" | awk '$3 != $6 { print $1 }' | xargs
}

@test "each of 1,000 hosts matches its sources, and an edit changes the ETags of those whom it reaches" {
	thousand_hosts
	etags >first
	equal "$(wc -l <first)" 1000
	set_version 500 1
	etags >second
	equal "$(changed first second)" 500
	{ cat base.img && head -c 512 /dev/zero; } >base.new
	mv base.new base.img
	etags >third
	equal "$(changed second third)" "$(echo {1..1000})"
	# shellcheck disable=SC2016
	seq 1000 | xargs -P "$(nproc)" -n 1 bash -o pipefail -c \
		'vcpio verify --mtime 0 "mnt/$0/initramfs.cpio" base.img common "hosts/$0" &>/dev/null'
}

# slow_fleet BASE OPTION: on ext4, where nothing is shared with the sources.
slow_fleet() {
	mkdir -p common/etc hosts/{1..200}/etc
	for name in site {1..200}; do set_version "$name" 0; done
	mounted "$2" --mode 644 --mtime 0 --each hosts "$1" common
	serve mnt
	slow-clients "$URL" "$DAEMON" "$1"
	kill "${DAEMONS[0]}" && wait "${DAEMONS[0]}"
	DAEMONS=("$DAEMON")
	stop
	rm -r common hosts
}

@test "200 slow clients get their archives while a root filesystem and the hosts are edited" {
	mkdir roomy
	truncate -s 4G "$LOGS/roomy.img"
	mkfs.ext4 -q "$LOGS/roomy.img"
	mount -o loop "$LOGS/roomy.img" roomy
	cd roomy
	"$TOP/tools/lib/machine" bootstrap trixie rootfs.tar --variant=minbase --include=systemd-sysv,linux-image-cloud-amd64
	mkdir rootfs
	tar -xf rootfs.tar -C rootfs
	for base in rootfs rootfs.tar; do
		for option in --pin --compress=zstd; do slow_fleet $base $option >&3; done
	done
}
