#!/usr/bin/env bats
# A mount never passes off old bytes as new: to caches, to servers, or after a store through a mapping.
# shellcheck disable=SC2016

load common

# edit FILE: other bytes of the same size.
edit() {
	printf '%08d\n' $((++EDITS)) >"$1"
}

kill_mount() {
	kill -9 "$DAEMON"
	wait "$DAEMON" || true
	unset 'DAEMONS[-1]'
	umount -l mnt
}

mtime_of() {
	stat -c %Y "${1:-$A}"
}

# bats test_tags=long
@test "nginx, curl -z and cp -u see a change across a remount, however far the mtime has run ahead" {
	mkdir tree
	edit tree/file
	mounted tree
	serve mnt
	for way in stop kill_mount stop; do
		fetch --etag-save etag -R -o fetched "$URL/initramfs.cpio"
		cp -p "$A" copied
		$way
		edit tree/file
		mounted tree
		equal "$(fetch --etag-compare etag -o by-etag -w '%{http_code}' "$URL/initramfs.cpio")" 200
		fetch -z fetched -o fetched "$URL/initramfs.cpio"
		cp -u "$A" copied
		for copy in by-etag fetched copied; do holds $copy tree; done
		for _ in {1..61}; do edit tree/file && : <"$A"; done
	done
	(($(mtime_of) > $(date +%s) + 60))
}

@test "each host has a later mtime after a kill, also on a new folder and for another user" {
	for host in a b; do text_file hosts/$host/file 0; done
	mounted_by_user --each hosts
	for _ in {1..20}; do edit hosts/a/file && as_user test -e mnt/a/initramfs.cpio; done
	last=$(as_user stat -c %Y mnt/a/initramfs.cpio)
	(($(as_user stat -c %Y mnt/b/initramfs.cpio) < last - 5))
	kill_mount
	rmdir mnt
	install -d -o 65534 mnt
	mounted --each hosts
	(($(mtime_of mnt/a/initramfs.cpio) > last))
}

@test "a user has one record of mtimes, in a user namespace or not" {
	mkdir tree
	mounted_by_user tree
	for _ in {1..20}; do edit tree/file && as_user test -e "$A"; done
	last=$(as_user stat -c %Y "$A")
	stop
	(($(as_user unshare --map-root-user --mount sh -c "vcpio mount tree mnt && stat -c %Y $A && umount mnt") > last))
}

@test "a first mount starts at the present, however far another mount point is ahead" {
	needs_fuse
	mkdir tree other
	start vcpio mount -f tree other
	for _ in {1..30}; do edit tree/file && : <other/initramfs.cpio; done
	mounted tree
	(($(mtime_of) < $(mtime_of other/initramfs.cpio) - 10))
}

@test "the record of mtimes is in no archive, and a mount that can keep none says so" {
	needs_fuse
	mkdir mnt
	cat >inside <<-'END'
		mount -t tmpfs none /tmp
		cp "$(readlink -f "$SCRATCH/real/vcpio")" /tmp/vcpio
		mount -t tmpfs -o ro none /var/lib
		mount -t tmpfs none /var/tmp
		mkdir /tmp/mnt
		/tmp/vcpio mount /var/tmp /tmp/mnt
		for n in 1 2; do echo $n >/var/tmp/file && jq -r .generation /tmp/mnt/status.json /tmp/mnt/status.json; done
		bsdtar -tf /tmp/mnt/initramfs.cpio
		umount /tmp/mnt
		mount -o remount,ro,bind /tmp
		mount -o remount,ro,bind /var/tmp
		/tmp/vcpio mount /var/tmp /tmp/mnt
		umount /tmp/mnt
	END
	said=$(unshare --mount sh -e <inside 2>&1)
	equal "$(head -6 <<<"$said" | xargs)" "2 2 3 3 . file"
	contains "$said" "cannot record the archive's mtime in /var/tmp or /tmp, so the next mount here may repeat one"
}

# bats test_tags=long
@test "a random run of edits, remounts and kills never shows one mtime and size for two contents" {
	RANDOM=${VCPIO_SEED:-1}
	for host in a b; do text_file hosts/$host/file 00000000; done
	text_file common/shared 00000000
	for sources in common "--each hosts common"; do
		read -ra words <<<"$sources"
		[[ $sources == common ]] && archives=("$A") || archives=(mnt/{a,b}/initramfs.cpio)
		files=(common/shared hosts/{a,b}/file)
		mounted --mtime 0 "${words[@]}"
		for _ in {1..120}; do
			case $((RANDOM % 12)) in
			0) stop && mounted --mtime 0 "${words[@]}" ;;
			1) kill_mount && mounted --mtime 0 "${words[@]}" ;;
			*) edit "${files[RANDOM % 3]}" ;;
			esac
			archive=${archives[RANDOM % ${#archives[@]}]}
			echo "$archive $(stat -c '%Y %s' "$archive") $(md5sum <"$archive")" >>seen
		done
		stop
	done
	(($(cut -d' ' -f4 seen | sort -u | wc -l) > 80))
	equal "$(awk '$1 in sum && $4 != sum[$1] && $2 <= time[$1]; { sum[$1] = $4; time[$1] = $2 }' seen)" ""
}

@test "dnsmasq's TFTP gives a new client the new archive, while an old transfer goes on" {
	random_file tree/big 20000
	text_file tree/file old
	mounted --pin tree
	cp "$A" expected-old
	cat >inside <<-'END'
		ip link set lo up
		dnsmasq --keep-in-foreground --conf-file=/dev/null --port=0 --listen-address=127.0.0.1 --bind-interfaces \
			--enable-tftp --tftp-root="$PWD/mnt" --user=root --pid-file= --log-facility=/dev/null &
		trap 'kill $!' EXIT
		get='curl -sS --noproxy * --max-time 20 tftp://127.0.0.1/initramfs.cpio -o'
		set -f
		until ss -Hlun | grep -q :69; do sleep 0.02; done
		calls tftp-around initramfs.cpio old sh -fc "echo new >tree/file && $get new"
	END
	timeout 60 unshare --net sh -e inside
	cmp old expected-old
	holds new tree
}

@test "every generation of every host has an inode number of its own" {
	for host in a b; do text_file hosts/$host/file 0; done
	mkdir out
	mounted --each hosts --outdir out
	for _ in 1 2 3; do
		for host in a b; do edit hosts/$host/file && stat -c %i mnt/$host/initramfs.cpio; done
	done >numbers
	stat -c %i mnt mnt/.out mnt/{a,b}{,/status.json,/reflink} >>numbers
	equal "$(sort numbers | uniq -d)" ""
}

# Each way out has what write makes. The page cache is left as it is.
IS_CURRENT='vcpio write -q tree -o - >expected && cmp expected $A && cmp expected mnt/reflink/initramfs.cpio &&
	vcpio cp -q $A copy && cmp expected copy'

# So many files that the mount does not simply compare them all.
many_files() {
	mkdir -p tree/many
	for n in {1..100}; do echo "$n" >tree/many/"$n"; done
	random_file tree/file 8192
	ln tree/file outside
}

@test "a store through a mapping is seen after msync, whenever and by whichever name the file was opened" {
	many_files
	mounted tree
	for name in tree/file outside; do
		calls stores-through-mapping $name "$IS_CURRENT" "cat tree/many/* >/dev/null && $IS_CURRENT" "$IS_CURRENT"
	done
	equal "$(state .full_scans)" 2
	stop
	calls stores-through-mapping outside "vcpio mount tree mnt && $IS_CURRENT" "$IS_CURRENT" "$IS_CURRENT"
}

@test "it is seen too by a user who does not own the file, and on overlayfs" {
	many_files
	mkdir -m 777 theirs
	install -d -o 65534 mnt
	needs_fuse
	start "${AS_USER[@]}" vcpio mount -f tree mnt
	check="vcpio write -q --owner 0:0 tree -o - >expected && ${AS_USER[*]} cmp expected $A"
	calls stores-through-mapping tree/file "$check" "$check" "$check"
	stop
	mkdir upper work
	mv tree lower
	mkdir tree
	mount -t overlay -o "lowerdir=lower,upperdir=upper,workdir=work" overlay tree
	check="vcpio write -q tree -o - | cmp - $A"
	calls stores-through-mapping tree/file "vcpio mount tree mnt && $check" "$check" "$check"
}

@test "a lookup does not look at all the files that have been read" {
	needs_fuse
	many_files
	mkdir mnt
	start strace -D -f -o "$LOGS/trace" -e trace=%stat,%lstat,%fstat env ASAN_OPTIONS=detect_leaks=0 vcpio mount -f tree mnt
	cat "$A" >/dev/null
	stat "$A"
	before=$(wc -l <"$LOGS/trace")
	for _ in {1..10}; do stat "$A"; done
	# A few of those that were opened last may stay suspects.
	(($(tail -n +"$before" "$LOGS/trace" | awk '/"[0-9]+"/ { n++ } END { print n + 0 }') <= 10 * 32))
}

# bats test_tags=slow
@test "reading more files than the queue of events holds costs no full scan" {
	mkdir tree
	seq "$(($(</proc/sys/fs/inotify/max_queued_events) + 2000))" | (cd tree && split -l 1 -a 5)
	mounted tree
	scans=$(state .full_scans)
	cat "$A" >/dev/null
	edit tree/xaaaaa
	equal "$(state '[.refresh, .generation, .full_scans] | join(" ")')" "watch 2 $scans"
}

@test "a twin on tmpfs, where a store leaves no trace, is not taken" {
	needs_fuse
	mkdir system
	mount -t tmpfs none system
	random_file system/file 20000
	cp -a system tree
	pack tree | zstd >base
	mounted --share-with system base
	contains "$(<"$LOGS/daemon")" "warning: --share-with saves no space, since the filesystem of $PWD/system cannot share"
	calls stores-through-mapping system/file "cp $A copy"
	holds copy tree
}
