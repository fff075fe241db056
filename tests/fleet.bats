#!/usr/bin/env bats
# mount --each: an archive for each child of a folder.

load common

fleet() {
	sample_tree base
	pack base | zstd >base.img
	text_file common/etc/site here
	for host in a b; do text_file hosts/$host/etc/hostname $host; done
}

# is_right HOST [OPTION...]: it unpacks as the archive of write does, which shares nothing.
is_right() {
	vcpio write -q "${@:2}" base.img common "hosts/$1" -o expected
	stacks same expected "mnt/$1/initramfs.cpio"
}

version_of() {
	stat -c '%Y %s' "mnt/$1/initramfs.cpio"
}

state_of() {
	jq -r "$2" "mnt/$1/status.json"
}

is_uncached() {
	equal "$(fincore -nbo RES "$@" | sort -u | xargs)" 0 2>/dev/null
}

# has_spools COUNT: a descriptor may go while they are read.
has_spools() {
	kill -0 "$DAEMON" && [[ $(readlink "/proc/$DAEMON"/fd/* | grep -c '(deleted)') == "$1" ]]
}

has_no_spool() {
	has_spools 0
}

# With more than 64 archives built, one second counts as idle.
crowd() {
	mkdir -p hosts/crowd{1..70}
	stat mnt/crowd{1..70}/initramfs.cpio >/dev/null
}

# bats test_tags=long
@test "each child, of any kind, is the last layer of its own archive" {
	fleet
	echo 'nod /dev/x 600 0 0 c 1 2' >hosts/c.list
	tar -C hosts/a -czf hosts/d.tgz .
	pack hosts/b >hosts/'e f.cpio'
	ln -s a hosts/link
	mkdir hosts/.hidden
	mounted --each hosts base.img common
	equal "$(find mnt -mindepth 1 -maxdepth 1 -type d -printf '%P\n' | sort | paste -sd,)" "a,b,c.list,d.tgz,e f.cpio,link"
	for host in mnt/*; do is_right "${host#mnt/}"; done
	equal "$(bsdtar -xOf <(tail -c "+$((($(stat -c %s base.img) + 3) / 4 * 4 + 1))" mnt/b/initramfs.cpio) etc/hostname)" b
	equal "$(find mnt/a -mindepth 1 -printf '%P\n' | sort | xargs)" "common.cpio host.cpio initramfs.cpio reflink status.json"
	equal "$(stat -c %i mnt/* mnt/*/initramfs.cpio | sort -u | wc -l)" 12
	fails 1 "No such file" stat mnt/.hidden
}

@test "hosts come and go, and one that comes back has a later mtime" {
	fleet
	mounted --each hosts base.img common
	before=$(stat -c %Y mnt/a/initramfs.cpio)
	rm -r hosts/a
	text_file hosts/c/file text
	equal "$(echo mnt/*)" "mnt/b mnt/c"
	fails 1 "No such file" stat mnt/a
	text_file hosts/a/etc/hostname x
	is_right a
	(($(stat -c %Y mnt/a/initramfs.cpio) > before))
	mkdir hosts/many{1..500} hosts/.dot{1..500}
	equal "$(cd mnt && echo * .[!.]*)" "$(cd hosts && echo *) .[!.]*"
}

# bats test_tags=race,long
@test "an edit to a common source reaches all, and one to a child only its host" {
	fleet
	mounted --each hosts base.img common
	a=$(version_of a) b=$(version_of b) scans=$(state_of a .full_scans)
	echo edited >hosts/a/etc/hostname
	is_right a
	[[ $(version_of a) != "$a" ]]
	equal "$(version_of b)" "$b"
	echo there >common/etc/site
	for host in a b; do is_right $host; done
	[[ $(version_of b) != "$b" ]]
	pack base | gzip >base.new
	mv base.new base.img
	for host in a b; do is_right $host; done
	crowd
	equal "$(state_of b '"\(.full_scans) \(.watching) \(.generation)"')" "$scans files 3"
	equal "$(find "/proc/$DAEMON/fd" -lname '*inotify' | wc -l)" 1
}

@test "the common sources are read and warned of once, and nothing is built until it is asked for" {
	fleet
	touch -d 1960-01-01 common/etc/site hosts/b/etc/hostname
	mounted --each hosts base.img common
	ls -l mnt >/dev/null
	equal "$(grep -c clamped "$LOGS/daemon")" 1
	before=$(awk '/^rchar/ { print $2 }' "/proc/$DAEMON/io")
	for host in a b a b; do version_of $host; done
	(($(awk '/^rchar/ { print $2 }' "/proc/$DAEMON/io") - before < $(stat -c %s base.img)))
	equal "$(grep -o 'etc/[a-z]*' "$LOGS/daemon" | xargs)" "etc/site etc/hostname"
}

# bats test_tags=race,long
@test "an idle archive is dropped with its pages, and keeps its mtime only if it is unchanged" {
	fleet
	tar -C hosts/a -czf hosts/tar .
	mounted --each hosts base.img common
	cat mnt/{a,b,tar}/initramfs.cpio >/dev/null
	before=$(version_of a && version_of tar) b=$(stat -c %Y mnt/b/initramfs.cpio)
	fails 1 "" is_uncached mnt/a/initramfs.cpio
	fails 1 "" has_no_spool
	crowd
	eventually has_no_spool
	is_uncached mnt/{a,b}/initramfs.cpio
	sleep 1
	equal "$(version_of a && version_of tar)" "$before"
	is_right tar
	crowd
	eventually has_no_spool
	touch -r hosts/b/etc/hostname time
	echo x >hosts/b/etc/hostname
	touch -r time hosts/b/etc/hostname
	is_right b
	(($(stat -c %Y mnt/b/initramfs.cpio) > b))
}

# bats test_tags=long
@test "a tar or a base that changes while its host is dropped gives a later mtime" {
	later() {
		before=$(stat -c %Y mnt/tar/initramfs.cpio)
		crowd
		eventually has_no_spool
		"$@"
		(($(stat -c %Y mnt/tar/initramfs.cpio) > before))
		is_right tar --mtime 0
	}
	repack() { pack base >base.img; }
	fleet
	repack
	tar -C hosts/a -czf hosts/tar .
	mounted --mtime 0 --each hosts base.img common
	later tar -C hosts/b -czf hosts/tar .
	echo HELLO >base/etc/motd
	later repack
}

@test "in a crowd, a close does not drop what another client has just looked up" {
	fleet
	mounted --each hosts base.img common
	crowd
	exec {held}<mnt/a/initramfs.cpio
	python3 - "$held" <<-'END' &
		import os, sys, time
		os.close(int(sys.argv[1]))
		looked_up = os.open("mnt/a/initramfs.cpio", os.O_PATH)
		open("ready", "w").close()
		while not os.path.exists("closed"): time.sleep(0.005)
		os.close(os.open(f"/proc/self/fd/{looked_up}", os.O_RDONLY))
	END
	eventually test -e ready
	exec {held}<&-
	echo edited >hosts/a/etc/hostname
	touch closed
	wait $!
}

# bats test_tags=long
@test "a few large archives are a crowd too" {
	fleet
	seq -f 'dir /%g 755 0 0' 90000 >list
	tar -C hosts/a -czf small.tgz .
	for host in 1 2 3; do printf 'layer %s\n' list small.tgz >hosts/$host; done
	mounted --each hosts
	exec {one}<mnt/1/initramfs.cpio {two}<mnt/2/initramfs.cpio {three}<mnt/3/initramfs.cpio
	exec {one}<&- {two}<&- {three}<&-
	for _ in {1..50}; do has_no_spool || sleep 0.1; done
	has_no_spool
}

@test "a failed read of a host's own file costs no scan of the common sources" {
	fleet
	mounted --each hosts base.img common
	scans=$(state_of b .full_scans)
	exec {held}<mnt/a/initramfs.cpio
	echo edited >hosts/a/etc/hostname
	fails 1 "Input/output error" cat <&"$held"
	exec {held}<&-
	is_right a
	equal "$(state_of b .full_scans)" "$scans"
}

@test "in a crowd, the last close drops an archive, however recent its use" {
	fleet
	tar -C hosts/a -czf hosts/tar .
	mounted --each hosts base.img common
	exec {held}<mnt/tar/initramfs.cpio
	crowd
	fails 1 "" has_no_spool
	exec {held}<&-
	for _ in {1..8}; do has_no_spool || sleep 0.1; done
	has_no_spool
}

# bats test_tags=long
@test "an open archive is not dropped, and a bound one comes back while it is the same" {
	fleet
	tar -C hosts/a -czf hosts/tar .
	mounted --pin --each hosts base.img common
	cp mnt/a/initramfs.cpio old
	touch bound
	mount --bind mnt/tar/initramfs.cpio bound
	exec {held}<mnt/a/initramfs.cpio
	echo edited >hosts/a/etc/hostname
	crowd
	sleep 2.5
	cmp old - <&"$held"
	exec {held}<&-
	eventually has_spools 1 # the pin of the common half stays
	vcpio write -q base.img common hosts/tar -o expected
	stacks same expected bound
}

@test "a broken child fails alone, and a broken common source fails all until it is mended" {
	fleet
	echo 'file /x missing 644 0 0' >hosts/bad
	mkfifo hosts/fifo
	ln -s nowhere hosts/dangling
	mounted --each hosts base.img common
	for host in bad fifo dangling; do fails 1 "Input/output error" cat mnt/$host/initramfs.cpio; done
	for command in list verify; do
		fails 1 "mnt/bad/status.json says why" vcpio $command mnt/bad/initramfs.cpio
	done
	contains "$(state_of bad .error)" "hosts/bad:1: $PWD/missing: No such file"
	contains "$(cat "$LOGS/daemon")" "the archive of fifo cannot be opened: $PWD/hosts/fifo: is not a directory"
	is_right a
	equal "$(state_of a .error)" null
	touch missing
	is_right bad
	mv common away
	fails 1 "Input/output error" cat mnt/a/initramfs.cpio
	contains "$(state_of b .error)" "common: No such file"
	mv away common
	is_right a
}

# bats test_tags=race,long
@test "a child that hangs holds up no other, however many ask for it" {
	fleet
	mkdir slow
	start vcpio mount -f hosts/a slow
	slow=$DAEMON
	ln -s ../slow/initramfs.cpio hosts/slow
	mounted --each hosts base.img common
	# The kernel itself makes callers wait behind the first lookup of a name.
	stat mnt/slow/{initramfs.cpio,status.json} >/dev/null
	kill -STOP "$slow"
	# A caller who waits for FUSE cannot be killed, so only this can end a test that fails.
	sh -c "for _ in \$(seq 600); do [ -e over ] || sleep 0.1; done; kill -CONT $slow" 3>&- &
	cat mnt/slow/initramfs.cpio >late 3>&- &
	first=$!
	sleep 0.3
	seq 300 | xargs -P 300 -I{} cat mnt/slow/initramfs.cpio >/dev/null 2>refused || true
	ls -l mnt >/dev/null
	is_right b
	reason=$(state_of slow .error) size=$(stat -c %s late)
	touch over
	wait "$first"
	equal "$size $(grep -o 'Input/output error' refused | wc -l)" "0 300"
	equal "$reason" "$PWD/hosts/slow: has been loading for more than 5 seconds"
	equal "$(grep -c 'has been loading' "$LOGS/daemon")" 1
	vcpio write -q base.img common hosts/slow -o expected
	stacks same expected late
	stop
}

@test "a private child makes only its own archive private, and a private folder hides the names" {
	fleet
	chmod 600 hosts/a/etc/hostname
	mounted --each hosts base.img common
	equal "$(stat -c %a mnt/{a,b}/initramfs.cpio | xargs)" "600 644"
	fails 1 "Permission denied" as_user cat mnt/a/reflink/initramfs.cpio
	as_user cat mnt/b/initramfs.cpio | cmp - mnt/b/initramfs.cpio
	equal "$(as_user ls mnt | xargs)" "a b"
	chmod 700 hosts
	fails 2 "Permission denied" as_user ls mnt
	equal "$(stat -c %a mnt/b/initramfs.cpio)" 600
}

# bats test_tags=long
@test "whoever may neither enter the folder of the hosts nor read a private archive cannot tell which hosts there are" {
	fleet
	mounted --each hosts base.img common
	as_user stat mnt/a/initramfs.cpio
	chmod 700 hosts
	for path in a absent a/initramfs.cpio; do fails 1 "Permission denied" as_user stat mnt/$path; done
	is_right a
	chmod 711 hosts
	as_user stat mnt/a/initramfs.cpio
	chmod 700 hosts
	for case in --group=65534 --mode=644; do
		stop
		mounted $case --each hosts base.img common
		as_user cat mnt/a/initramfs.cpio | stacks same expected /dev/stdin
		fails 2 "Permission denied" as_user ls mnt
		[[ $case == --mode* ]] || fails 1 "Permission denied" as_other stat mnt/a
	done
}

# bats test_tags=shares,long
@test "reflink/ holds no descriptor for each host, wherever the children lie" {
	needs_fuse
	mkdir hosts mnt copies
	for host in {1..100}; do
		random_file "data/$host/root/file" 8192
		ln -s "../data/$host/root" "hosts/$host"
	done
	start prlimit --nofile=48:48 "$SCRATCH/real/vcpio" mount -f --each hosts mnt
	seq 100 | xargs -P 4 -I % cp --reflink=always mnt/%/reflink/initramfs.cpio copies/%
	for host in 1 50 100; do holds copies/$host data/$host/root; done
	stop
	equal "$(find . -name '.vcpio-reflink-*')" ""
}

# bats test_tags=shares
@test "every way out shares blocks, and leaves nothing behind" {
	sample_tree common
	for host in a b; do random_file hosts/$host/own 50000; done
	mkdir out
	mounted --each hosts --outdir out common
	for host in a b; do
		cp -a common all-$host
		cp --reflink=always -a hosts/$host/own all-$host/
		cp --reflink=always mnt/$host/reflink/initramfs.cpio out/link-$host
		cp mnt/$host/initramfs.cpio mnt/$host/out/range-$host
		vcpio cp -q mnt/$host/reflink/initramfs.cpio out/own-$host
		vcpio exec cp --reflink=always mnt/$host/initramfs.cpio out/exec-$host
		for copy in out/*-"$host"; do
			holds "$copy" all-$host
			blocks shared "$copy" all-$host
		done
	done
	stop
	equal "$(find "$XFS/.." -maxdepth 3 -name '.vcpio-reflink-*')" ""
}

@test "programs of the common sources and of a child are resolved together" {
	echo 'program cat' >common
	mkdir -p hosts/plain
	echo 'program ls' >hosts/more
	mounted --each hosts --program true common
	for host in plain more; do
		vcpio write -q --program true common hosts/$host -o expected
		stacks same expected mnt/$host/initramfs.cpio
	done
}

@test "the children may be the only sources, and their folder may be swapped" {
	for set in one two; do text_file $set/a/file $set; done
	ln -s one hosts
	mounted --pin -o each=hosts
	equal "$(bsdtar -xOf mnt/a/initramfs.cpio file)" one
	ln -sfn two hosts
	equal "$(bsdtar -xOf mnt/a/reflink/initramfs.cpio file)" two
}

@test "a folder of hosts that cannot work is refused" {
	needs_fuse
	mkdir -p mnt/hosts tree/hosts
	fails 1 "--each: none: No such file" vcpio mount --each none tree mnt
	fails 1 "would hide the folder of --each" vcpio mount --each mnt/hosts tree mnt
	fails 1 "tree/hosts: is inside a common source" vcpio mount --each tree/hosts tree mnt
	fails 2 "cannot go with --refresh never" vcpio mount --each tree/hosts --refresh never mnt
	fails 1 "/proc: cannot hold snapshots" vcpio mount --each tree/hosts --pin-dir /proc mnt
	mounted --each tree/hosts --exclude hosts tree
}

@test "a folder of hosts that moves into a common source fails them all" {
	fleet
	ln -s hosts link
	mounted --each link common
	cp -a hosts common/next
	ln -sfn common/next link
	fails 1 "Input/output error" cat mnt/a/initramfs.cpio
	contains "$(state_of a .error)" "link: is inside a common source"
	ln -sfn hosts link
	cat mnt/a/initramfs.cpio
}

@test "snapshots that cannot share are warned of once, and not for each host" {
	for host in a b c; do random_file hosts/$host/own 50000; done
	mounted --each hosts --pin-dir "$EXT4"
	cat mnt/{a,b,c}/{,reflink/}initramfs.cpio >/dev/null
	equal "$(grep -c 'copied in full' "$LOGS/daemon") $(grep -c 'reflink/ leads' "$LOGS/daemon")" "1 1"
}

# bats test_tags=shares
@test "the next mount removes the snapshots that a killed one has left beside the children" {
	random_file hosts/a/own 50000
	mounted --each hosts
	left=$(realpath mnt/a/reflink/initramfs.cpio)
	kill -9 "$DAEMON"
	exits 137 wait "$DAEMON"
	unset 'DAEMONS[-1]'
	umount mnt
	[[ -f $left ]]
	mounted --each hosts
	[[ ! -e $left ]]
}

@test "each host's status.json names the file that makes its archive private, and follows a chmod" {
	fleet
	mounted --each hosts base.img common
	equal "$(state_of a '[has("private_file"), .private_file] | @json')" "[true,null]"
	chmod 600 hosts/a/etc/hostname
	equal "$(state_of a .private_file) $(state_of b .private_file)" "$PWD/hosts/a/etc/hostname null"
	chmod 644 hosts/a/etc/hostname
	for file in common/etc/site base.img; do
		chmod 600 $file
		equal "$(state_of a .private_file) $(state_of b .private_file)" "$PWD/$file $PWD/$file"
		chmod 644 $file
		equal "$(state_of a .private_file) $(state_of b .private_file)" "null null"
	done
}

@test "a folder of hosts that cannot be shown to lie outside the common sources is refused" {
	needs_fuse
	text_file tree/hosts/a/secret a
	mkdir mnt
	fails 1 "tree/hosts: Input/output error" traced -P "$PWD/tree/hosts" \
		-e inject=readlink,readlinkat:error=EIO:when=2+ timeout 5 vcpio mount -f --each tree/hosts tree mnt
}
