#!/usr/bin/env bats
# Reading the mount, its life cycle, and who may read it.
# shellcheck disable=SC2016

load common

@test "the mount equals write by read, shared mmap, sendfile and random access" {
	sample_tree
	vcpio write --crc --align 64K tree -o expected
	for way in read mmap sendfile random; do
		mounted --crc -o align=64K tree
		if [[ $way == random ]]; then
			calls random-reads "$A" expected
		else
			calls cat "$A" $way | cmp - expected
		fi
		stop
	done
}

@test "it takes no space, yet does not look sparse" {
	sample_tree
	mounted --name initrd tree
	equal "$(echo mnt/*)" "mnt/initrd mnt/reflink mnt/status.json"
	equal "$(stat -f -c %b mnt) $(($(stat -c %b*%B mnt/initrd)))" "0 $(stat -c %s mnt/initrd)"
	fails 1 "Read-only file system" tee -a mnt/initrd </dev/null
	fails 1 "Read-only file system" touch mnt/new
	fails 1 "Read-only file system" rm -f mnt/initrd
	contains "$(findmnt -no FSTYPE,OPTIONS mnt)" "fuse.vcpio rw,nosuid,nodev"
}

@test "mount returns once the archive is readable, and SIGTERM unmounts" {
	needs_fuse
	sample_tree
	mkdir mnt
	chown -R 65534 .
	for prefix in env as_user; do
		equal "$($prefix vcpio mount tree mnt 2>&1 4>&1)" ""
		$prefix cat "$A" | holds - tree
		pid=$($prefix jq .pid mnt/status.json)
		kill "$pid"
		eventually bash -c "! grep -qF '$PWD/mnt' /proc/self/mountinfo"
	done
}

@test "what cannot be mounted is refused with its cause" {
	needs_fuse
	mkdir -p tree mnt/inner
	fails 1 "missing: No such file" vcpio mount missing mnt
	fails 1 "missing: No such file" vcpio mount tree missing
	fails 1 "tree: is a source itself" vcpio mount tree tree
	fails 1 "tree: is a source itself" vcpio mount --outdir tree tree mnt
	fails 1 "would hide a source" vcpio mount mnt/inner mnt
	fails 1 "is inside a source" vcpio mount --pin-dir mnt/inner mnt tree
	fails 2 "unknown mount option bogus" vcpio mount -o bogus tree mnt
	fails 2 "--name=out: expected" vcpio mount --name out tree mnt
}

@test "a mount point and an --outdir inside the source are left out" {
	sample_tree .
	names=$(vcpio list .)
	mkdir boot
	mounted --outdir boot .
	cp "$A" mnt/out/copy
	equal "$(names_in "$A")" "$names"
}

@test "the daemon never enters its own mount, by bind mount, symlink or --outdir" {
	sample_tree
	ln -s tree/etc/motd link
	echo "file /linked link 644 0 0" >list
	mounted --outdir . tree list
	mkdir tree/again
	mount --bind mnt tree/again
	equal "$(timeout 10 bsdtar -tf "$A" | grep -c again)" 0
	umount tree/again
	equal "$(timeout 10 ls mnt/out | xargs)" "link list tree"
	fails 2 "No such file" timeout 10 ls mnt/out/mnt
	ln -sf "$A" link
	fails 1 "Input/output error" timeout 10 cat "$A"
	contains "$(state .error)" "leads into this very mount"
}

@test "a changed source gives EIO, never other bytes" {
	sample_tree
	mounted --refresh=never tree
	cp -p tree/data/70001 saved
	dd if=/dev/urandom of=tree/data/70001 bs=70001 count=1 conv=notrunc status=none
	touch -r saved tree/data/70001
	fails 1 "Input/output error" cat "$A"
	contains "$(state .last_read_error)" "tree/data/70001: changed"
	stop
	mounted --refresh=never tree
	rm tree/bin/tool
	mkfifo tree/bin/tool
	fails 1 "Input/output error" timeout 10 cat "$A"
	contains "$(cat "$LOGS/daemon")" "tree/bin/tool: changed"
	equal "$(state .generation)" 1
}

@test "a second user gets nothing from a private archive" {
	sample_tree
	mkdir boot
	mkdir -m 777 theirs
	mounted --outdir boot tree
	as_other cat "$A" >/dev/null
	chmod 600 tree/etc/motd
	equal "$(stat -c %a "$A")" 600
	fails 1 "Permission denied" as_other cat "$A"
	fails 1 EACCES as_other calls slices "$A"
	fails 1 "Permission denied" as_other vcpio cp "$A" theirs/copy
	fails 1 "Permission denied" as_other vcpio exec cp "$A" theirs/copy
	fails 1 "Permission denied" as_other cat mnt/status.json
	chmod 777 mnt/out
	cp "$A" mnt/out/copy
	fails 2 "Permission denied" as_other ls mnt/out
	fails 1 "Permission denied" as_other touch mnt/out/new
	equal "$(stat -c %a boot/copy) $(ls -A theirs)" "600 "
}

@test "mount -t fuse.vcpio and fstab work, with several sources" {
	needs_fuse
	sample_tree
	text_file a,b/etc/motd override
	mkdir mnt
	echo "$PWD/tree $PWD/mnt fuse.vcpio defaults,nofail,_netdev,x-systemd.after=a.mount,align=0,source=$PWD/a\\,b 0 0" >fstab
	with_vcpio_installed mount -T fstab "$PWD/mnt"
	cmp "$A" <(vcpio write -q --align 0 tree a,b -o -)
	umount mnt
	with_vcpio_installed mount -t fuse.vcpio tree mnt -o ro,name=initrd
	holds mnt/initrd tree
	contains "$(findmnt -no OPTIONS mnt)" "ro,nosuid,nodev"
}

@test "after kill -9 in mid-read and mid-copy, callers fail at once and a new mount works" {
	needs_fuse
	mkdir tree
	truncate -s 1900M tree/{a,b}
	mounted --outdir "$EXT4" tree
	cat "$A" >/dev/null 2>read.log 3>&- &
	reader=$!
	cp "$A" mnt/out/copy 2>copy.log 3>&- &
	copier=$!
	eventually test -s "$EXT4/copy"
	kill -9 "$DAEMON"
	unset 'DAEMONS[-1]'
	for pid in $reader $copier; do
		status=0
		timeout 10 tail --pid "$pid" -s 0.02 -f /dev/null
		wait "$pid" || status=$?
		equal $status 1
	done
	grep -E 'not connected|connection abort' read.log
	grep -E 'not connected|connection abort' copy.log
	fails 1 "holds a dead mount" vcpio mount tree mnt
	umount mnt
	rm tree/*
	sample_tree
	mounted tree
	holds "$A" tree
}

@test "nginx serves it whole and by range, and its validator changes with it" {
	sample_tree
	mounted tree
	serve mnt
	get() { fetch "$@" "$URL/initramfs.cpio"; }
	get --etag-save etag -o whole
	holds whole tree
	get -r 5000-104999 | cmp - <(tail -c +5001 whole | head -c 100000)
	equal "$(get --etag-compare etag -w '%{http_code}')" 304
	echo HELLO >tree/etc/motd
	get --etag-compare etag | holds - tree
}

@test "two mounts inside one source leave each other out, and a mount is not stacked" {
	needs_fuse
	text_file file text
	mkdir other
	start vcpio mount -f . other
	mounted .
	equal "$(names_in "$A") $(names_in other/initramfs.cpio)" "file file"
	fails 1 "is a vcpio mount already" vcpio mount . mnt
	fails 1 "the mount would hide it" vcpio mount --pin-dir "$EXT4" . "$EXT4"
}

@test "access holds on a mount that mount.fuse3 made for a daemon without privileges" {
	needs_fuse
	sample_tree
	chmod 600 tree/etc/motd
	mkdir mnt boot
	cp /usr/bin/id boot
	chmod 4755 boot/id
	said=$(with_vcpio_installed mount.fuse3 tree mnt -t fuse.vcpio -o rw,drop_privileges,allow_other,outdir=boot 2>&1)
	holds "$A" tree
	holds mnt/reflink/initramfs.cpio tree
	for path in "$A" mnt/reflink/initramfs.cpio mnt/status.json mnt/out/id; do
		fails 1 "Permission denied" as_other cat "$path"
		fails 1 "" as_other test -r "$path"
	done
	fails 126 "Permission denied" as_other env mnt/out/id
	fails 2 "Permission denied" as_other ls mnt/out
	contains "$said" "cannot make it nosuid and nodev"
	umount mnt
	with_vcpio_installed mount.fuse3 tree mnt -t fuse.vcpio -o rw,drop_privileges,allow_other,mode=640
	fails 1 "Permission denied" as_other cat "$A"
	setpriv --reuid 1 --regid 1 --groups 5,0 cat "$A" | holds - tree
}

@test "through the installed helper, such a mount is nosuid and nodev too" {
	needs_fuse
	sample_tree
	mkdir mnt
	meson install -C "$BUILD" --no-rebuild --quiet --destdir "$PWD/root"
	said=$(with_vcpio_installed unshare --mount sh -ec '
		mount -t overlay -o ro,lowerdir=root/usr/sbin:/usr/sbin overlay /usr/sbin
		mount -t fuse.vcpio tree mnt -o drop_privileges,allow_other,suid,dev
		findmnt -no FSTYPE,OPTIONS mnt
		cat mnt/initramfs.cpio >copy
		umount mnt' 2>&1)
	equal "$said" "fuse.vcpio rw,nosuid,nodev,relatime,user_id=0,group_id=0,default_permissions,allow_other"
	holds copy tree
}

@test "every option that mount(8) has for all filesystems is taken" {
	needs_fuse
	sample_tree
	options=async,sync,dirsync,noexec,exec,defaults,silent,loud,nofail,_netdev,user=me,helper=h,uhelper=h,owner=5:6
	for option in atime auto dev diratime group iversion lazytime mand owner relatime strictatime suid user users; do
		options+=,no$option,$option
	done
	# libfuse refuses "atime" from 3.15 on.
	gcc -shared -fPIC -o newer.so -x c - <<-'END'
		#define _GNU_SOURCE
		#include <dlfcn.h>
		#include <string.h>
		int fuse_opt_add_opt(char **all, const char *option)
		{
			int (*next)(char **, const char *) = dlsym(RTLD_NEXT, "fuse_opt_add_opt");
			return strcmp(option, "atime") == 0 ? -1 : next(all, option);
		}
	END
	LD_PRELOAD=$PWD/newer.so mounted -o "$options,nosymfollow" tree
	equal "$(field etc/motd .uid "$A")" 5
	contains "$(findmnt -no OPTIONS mnt)" relatime,nosymfollow
	fails 1 "Too many levels of symbolic links" cat mnt/reflink/initramfs.cpio
	stop
	mounted_by_user -o nosymfollow tree
	eventually grep "nosymfollow is not applied: Operation not permitted" "$LOGS/daemon"
	fails 2 "cannot go with nosymfollow" vcpio mount -o nosymfollow,as-link tree mnt
	fails 2 "unknown mount option no;" vcpio mount -o no tree mnt
}

@test "under fakeroot it mounts with the faked owners, or says why it cannot" {
	needs_fuse
	sample_tree
	chmod 600 tree/data/1
	mkdir mnt
	chown -R 65534:65534 .
	said=$(as_user fakeroot sh -ec '
		chown 5:6 tree/etc/motd
		mknod tree/console c 5 1
		vcpio mount tree mnt
		cat mnt/initramfs.cpio >copy
		cmp copy mnt/reflink/initramfs.cpio
		pid=$(jq .pid mnt/status.json)
		LD_PRELOAD= fusermount3 -u mnt
		while grep -qs "^State:.[^Z]" /proc/$pid/status; do sleep 0.02; done' 2>&1 3>&-)
	equal "$said" "vcpio: warning: this mount works only while fakeroot runs; unmount it before that ends"
	equal "$(bsdtar -tvf copy --numeric-owner console etc/motd | awk '{ print $1, $3, $4 }' | xargs)" "crw-r--r-- 0 0 -rw-r--r-- 5 6"
	fails 1 "fakeroot would end at once" as_user fakeroot vcpio mount tree mnt
}

@test "status.json names the file that makes the archive private, and follows a chmod" {
	sample_tree
	mounted tree
	equal "$(state '[has("private_file"), .private_file] | @json')" "[true,null]"
	chmod 600 tree/etc/motd
	equal "$(state .private_file) $(stat -c %a "$A")" "$PWD/tree/etc/motd 600"
	chmod 600 tree/data/1
	chmod 644 tree/etc/motd
	equal "$(state .private_file)" "$PWD/tree/data/1"
	chmod 644 tree/data/1
	equal "$(state .private_file) $(stat -c %a "$A")" "null 644"
	stop
	chmod 600 tree/etc/motd
	mounted --mode 644 tree
	equal "$(state .private_file)" null
}
