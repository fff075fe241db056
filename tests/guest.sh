#!/bin/sh
# Runs in the guest of boot.bats, as root under busybox. Prints "passed NAME" for each check.

# Busybox's shell prefers its own applets to PATH, so GNU programs are named in full.
export PATH=/opt:/bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
for module in /modules/*; do insmod "$module"; done
mkdir -p /mnt /btrfs /esp
mount -t btrfs /dev/vda /btrfs
mount -t vfat /dev/vdb /esp
mount -t tmpfs none /tmp

# This kernel gives back-to-back rewrites the same ctime.
coarse() {
	for refresh in watch scan; do
		mkdir -p /tmp/small
		vcpio mount --refresh $refresh /tmp/small /mnt
		for round in $(seq 100 130); do
			echo "<old>" >/tmp/small/file
			read -r _ </mnt/initramfs.cpio || true
			echo "<$round>" >/tmp/small/file
			grep -q "<$round>" /mnt/initramfs.cpio
		done
		umount /mnt
	done
}

race_in() {
	mkdir "$1" "$1/tree" "$1/out"
	vcpio mount "$3" --outdir "$1/out" "$1/tree" /mnt
	race edit "$1/tree" 1 6 900 &
	race read /mnt 8 8 "$2"
	wait $!
	umount /mnt
}

races() {
	race_in /tmp/plain plain --refresh=watch
	race_in /btrfs/plain plain --refresh=scan
	race_in /btrfs/pinned pinned --pin
}

kexec() {
	cd /btrfs
	mkdir tree
	/opt/cp /vmlinuz tree/large
	ln -s /vmlinuz /mnt .
	sh -e /kexec-recipe.sh
	test "$(cat /sys/kernel/kexec_loaded)" = 1
}

yama() {
	echo 1 >/proc/sys/kernel/yama/ptrace_scope
	mkdir -m 777 /btrfs/theirs
	/opt/setpriv --reuid 65534 --regid 65534 --clear-groups \
		vcpio exec sh -c '/opt/cp --reflink=always /mnt/initramfs.cpio /btrfs/theirs/copy && true'
	cmp /mnt/initramfs.cpio /btrfs/theirs/copy
	filefrag -v /btrfs/theirs/copy | grep -q shared
	/opt/cp --reflink=always /mnt/reflink/initramfs.cpio /btrfs/plain-copy
	cmp /mnt/initramfs.cpio /btrfs/plain-copy
}

fat() {
	mkdir /tmp/tree
	for version in first second second; do
		echo $version >/tmp/tree/file
		vcpio stage --json --mtime 0 --backup --compress zstd --kernel /vmlinuz \
			--entry /esp/loader/entries /tmp/tree -o /esp/initrd >/tmp/report
	done
	grep -q '"entries": 1, "unchanged": true' /tmp/report
	zstd -dc /esp/initrd.old | grep -q first
	grep -qx 'initrd /initrd' /esp/loader/entries/vcpio-initrd.conf
	cmp /vmlinuz /esp/vmlinuz
	vcpio stage /btrfs/tree -o /esp/raw 2>&1 | grep -q 'on another filesystem'
	test "$(cd /esp && echo .[a-z]* *)" = ".[a-z]* initrd initrd.old loader raw vmlinuz"
}

# refused MESSAGE ARGUMENT...
refused() {
	message=$1 status=0
	shift
	vcpio "$@" 2>/tmp/said || status=$?
	test $status = 1
	grep -q "$message" /tmp/said
}

fat_privacy() {
	mkdir /tmp/keys
	echo secret >/tmp/keys/key
	refused 'cannot keep mode 0600; mount that with umask=0077' write --mode 600 /tmp/keys -o /esp/keys
	vcpio write -q /tmp/keys -o /tmp/image
	chmod 600 /tmp/keys/key /tmp/image
	refused 'others could read it.*not everyone may read /tmp/keys/key' write /tmp/keys -o /esp/keys
	refused 'others could read it' stage /tmp/keys -o /esp/keys
	refused 'others could read it' cp /tmp/image /esp/keys
	test "$(cd /esp && echo .[a-z]* k*)" = ".[a-z]* k*"
	vcpio write -q --mode 644 /tmp/keys -o /esp/open
	umount /esp
	mount -t vfat -o umask=0077 /dev/vdb /esp
	vcpio write -q /tmp/keys -o /esp/keys
	test "$(stat -c %a /esp/keys)" = 700
}

fat_writer() {
	mkdir /esp/tree
	stall /esp/tree/file 4 vcpio write /esp/tree -o /tmp/waited
	test "$(cpio -i --to-stdout file </tmp/waited | tr -s ab)" = b
	umount /esp
}

for check in coarse races kexec yama fat fat_privacy fat_writer; do
	(
		set -e
		$check
		echo "passed $check"
	)
done
