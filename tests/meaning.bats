#!/usr/bin/env bats
# What a layer removes, what it only passes through, and the layers that a list names.
# shellcheck disable=SC2016

load common

base_tree() {
	text_file base/etc/key TOPSECRET
	text_file base/etc/motd hello
	text_file base/usr/lib/old/file TOPSECRET
	random_file base/usr/lib/kept 20000
	ln -s usr/lib base/lib
	mkdir -m 1777 base/tmp
	mkdir -m 700 base/root
}

# lacks_secret FILE [DECOMPRESSOR]
lacks_secret() {
	${2:-cat} <"$1" >"$LOGS/plain" || [[ $2 == lz4* ]] # which stops at the NULs that the kernel needs
	grep -aq 070701 "$LOGS/plain"
	equal "$(grep -ac 'TOPSECRET\|\.wh\.' "$LOGS/plain" || true)" 0
}

# modes_in ARCHIVE NAME...: after GNU cpio has unpacked each of its raw archives in turn.
modes_in() (
	cd "$(mktemp -d "$LOGS/unpacked.XXXXXX")" || exit
	while cpio -iu --quiet 2>/dev/null; do :; done <"$OLDPWD/$1"
	stat -c '%a:%u:%g' "${@:2}" | xargs
)

# bats test_tags=long
@test "--exclude reaches into an image, which keeps its compression" {
	base_tree
	for compressor in cat gzip zstd "xz --check=crc32" "lz4 -l" bzip2 lzma lzop; do
		pack base | $compressor >base.img
		[[ $compressor == cat ]] && decompressor="cat" || decompressor="${compressor%% *} -d"
		for command in write "stage --freeze=never --no-compat-tail"; do
			rm -f out
			# shellcheck disable=SC2086
			said=$(vcpio $command base.img --exclude etc/key --exclude old -o out 2>&1)
			equal "$(grep -c 'base.img: is flattened, since --exclude matches' <<<"$said")" 1
			cmp -n 2 out base.img
			lacks_secret out "$decompressor"
			equal "$($decompressor <out | cpio -t --quiet | grep -vx '\.' | xargs)" \
				"etc etc/motd lib root tmp usr usr/lib usr/lib/kept"
		done
	done
}

@test "--flatten and --compress overrule the kept compression, and --reflink=always is refused" {
	base_tree
	pack base | gzip >base.img
	vcpio write base.img --exclude key --flatten -o out
	equal "$(head -c 6 out)" 070701
	vcpio write base.img --exclude key --compress zstd -o out
	zstd -tq out
	fails 1 "would keep its gzip, which cannot go with --reflink=always" \
		vcpio write base.img --exclude key --reflink=always -o out
}

@test "an image with no match is forwarded beside one that is flattened, also in a mount" {
	base_tree
	pack base | zstd >base.img
	text_file first/mine mine
	pack first | gzip >first.img
	vcpio write first.img base.img --exclude key --exclude old -o out
	cmp -n "$(stat -c %s first.img)" first.img out
	vcpio verify out first.img base.img --exclude key --exclude old
	equal "$(vcpio verify --json out first.img base.img --exclude key --exclude old | jq -r '.errors | length')" 0
	mounted first.img base.img --exclude key --exclude old
	cmp -n "$(stat -c %s first.img)" first.img "$A"
	lacks_secret "$A"
	contains "$(grep -ao 'etc/motd' "$A")" etc/motd
}

@test "an image that is flattened has the last word on a folder of one that is forwarded" {
	needs_root
	text_file a/d/own x
	text_file b/d/x x && chmod 700 b/d
	pack a >a.img && pack b >b.img
	vcpio write a.img b.img --exclude x -o out
	cmp -n "$(stat -c %s a.img)" a.img out
	equal "$(modes_in out d)" 700:0:0
}

@test "a tar's whiteouts remove what a tar, a folder, a list or an image has, and are not shipped" {
	base_tree
	tar -C base -cf base.tar .
	pack base >base.img
	echo "tree / base" >list
	images tar top.tar etc/.wh.key lib/old/new=new lib/old/.wh..wh..opq .wh.absent absent/.wh.x .wh..wh.plnk/ .wh..wh.plnk/1=x
	for source in base base.tar list base.img; do
		vcpio write $source top.tar -o out
		equal "$(names_in out | xargs)" "etc etc/motd lib root tmp usr usr/lib usr/lib/kept usr/lib/old usr/lib/old/new"
		lacks_secret out
	done
	contains "$(vcpio write base.img top.tar -o out 2>&1)" "base.img: is flattened, since top.tar removes etc/key"
	images tar bad.tar etc/.wh...
	fails 1 "is a whiteout that names no file" vcpio write base bad.tar -o out
}

@test "a whiteout spares its own layer, later ones and other hard links, and strikes hidden data" {
	base_tree
	ln base/etc/motd base/etc/link
	pack base | gzip >base.img
	text_file middle/etc/key other
	images tar top.tar etc/own=mine etc/.wh.own etc/.wh.key etc/.wh.motd .wh.usr usr=file
	text_file last/etc/motd again
	equal "$(vcpio write -q base.img middle top.tar last -o out 2>&1 | grep -c warning || true)" 0
	lacks_secret out "gzip -d"
	equal "$(bsdtar -xOf out etc/link etc/motd etc/own usr | xargs)" "hello again minefile"
	images tar idle.tar etc/.wh.absent
	contains "$(vcpio write base.img idle.tar -o out 2>&1)" "idle.tar: its whiteouts remove nothing; no earlier source has etc/absent"
	cmp out base.img
	images tar all.tar .wh..wh..opq only=1
	equal "$(vcpio write base.img all.tar -o - | bsdtar -tf - | xargs)" ". only"
}

@test "whiteouts go through symlinks as umoci has them do" {
	needs_root
	images tar 1.tar a/ a/key=kept b/ b/key=TOPSECRET 'l->a' c/ c/key=TOPSECRET 'm->c' d/ d/key=kept 'n->d'
	images tar 2.tar 'l->b' l/.wh.key m/.wh..wh..opq m/new=1 n/ n/.wh..wh..opq
	images layout oci x 1.tar 2.tar
	umoci raw unpack --image oci:x theirs
	vcpio write 1.tar -o 1.img
	for base in 1.tar 1.img; do
		vcpio write $base 2.tar -o out
		holds out theirs
		lacks_secret out
	done
}

@test "a whiteout strikes a member that the kernel would drop, and no image that lacks the name" {
	calls newc 100755:init:text 100600:etc/key:TOPSECRET 0:TRAILER!!! >orphan
	images tar top.tar etc/.wh.key .wh.z
	vcpio write orphan top.tar -o out
	lacks_secret out
	calls newc 100644:a 0:TRAILER!!! >a.img
	calls newc 100644:z 0:TRAILER!!! >z.img
	mkdir empty{1..63}
	equal "$(vcpio write -q a.img empty* z.img top.tar -o out 2>&1)" "vcpio: note: z.img: is flattened, since top.tar removes z"
}

@test "--exclude matches a name where it lands through a symlink, in any source" {
	base_tree
	rm -r base/etc/key base/usr/lib/old
	text_file o/lib/deep/key TOPSECRET
	text_file o/lib/deep/other other
	tar -C o -cf o.tar lib
	echo "tree /lib o/lib" >o.list
	pack o >o.img
	for overlay in o o.tar o.list o.img; do
		vcpio write base $overlay --exclude usr/lib/deep/key -o out
		lacks_secret out
		equal "$(names_in out | grep deep | xargs)" "usr/lib/deep usr/lib/deep/other"
	done
}

@test "a whiteout removes what an earlier list has wanted, but not what --program has" {
	images tar top.tar usr/bin/.wh.env
	echo "program /usr/bin/env" >list
	vcpio write list top.tar -o out
	equal "$(names_in out | grep -c 'bin/env$' || true)" 0
	vcpio write --program /usr/bin/env top.tar -o out
	equal "$(names_in out | grep -c 'bin/env$')" 1
}

@test "in a fleet, one host's whiteout flattens the base for that host alone" {
	base_tree
	pack base | zstd >base.img
	mkdir -p hosts/b
	images tar hosts/a etc/.wh.key usr/lib/.wh.old
	mounted --each hosts base.img
	lacks_secret mnt/a/initramfs.cpio
	equal "$(bsdtar -xOf mnt/a/initramfs.cpio etc/motd)" hello
	cmp -n "$(stat -c %s base.img)" mnt/b/initramfs.cpio base.img
}

@test "a folder, a tree or a tar that only passes through leaves modes and owners alone" {
	needs_root
	base_tree
	mkdir -p base/home/user && chown 5:6 base/home/user
	pack base >base.img
	mkdir -p o/tmp o/root/.ssh o/home/user
	chmod 775 o/root
	tar -C o -cf o.tar .
	echo "tree / o" >o.list
	for base in base base.img; do
		for overlay in o o.tar o.list; do
			equal "$(vcpio write -q $base $overlay -o out 2>&1)" ""
			equal "$(modes_in out tmp root home/user root/.ssh)" "1777:0:0 700:0:0 755:5:6 755:0:0"
		done
	done
	chown -R 65534:65534 o
	mkdir -m 777 theirs
	as_user vcpio write base.img o -o theirs/out
	equal "$(modes_in theirs/out tmp root)" "1777:0:0 700:0:0"
}

@test "over an image that has no /root, the kernel's stays closed unless a dir line opens it" {
	needs_root
	text_file base/init x
	pack base >base.img
	text_file o/root/.ssh/key x
	echo "file /root/key base/init 600 0 0" >implied
	echo "dir /root 755 0 0" >meant
	for case in o=700 implied=700 meant=755; do
		vcpio write base.img "${case%=*}" -o out
		equal "$(modes_in out root)" "${case#*=}:0:0"
	done
}

@test "any other mode is meant, with a warning if it closes; dir lines and images always apply" {
	needs_root
	base_tree
	mkdir -p o/{etc,tmp,root}
	chmod 700 o/etc && chmod 750 o/root && chown 5 o/tmp
	said=$(vcpio write -q base o -o out 2>&1)
	contains "$said" "o: closes /etc, which was open to all: 0755 becomes 0700"
	contains "$said" "closes /tmp"
	equal "$(wc -l <<<"$said") $(modes_in out etc root tmp)" "2 700:0:0 750:0:0 755:5:0"
	echo "dir /tmp 755 0 0" >list
	mkdir -p plain/tmp && pack plain >image
	images tar layer.tar tmp/ && images layout oci x layer.tar
	for source in list image oci; do
		equal "$(vcpio write -q base $source -o out 2>&1)" ""
		equal "$(modes_in out tmp)" 755:0:0
	done
}

@test "the . of a plain tar makes the root neither a user's nor closed" {
	for details in 755:1000:1000 700 750; do
		images tar tar "./@$details" file=1
		equal "$(vcpio write tar -o - | bsdtar --numeric-owner -tvf - | awk '$NF == "." { print $1, $3, $4 }')" "drwxr-xr-x 0 0"
	done
	images tar tar ./@555 file=1
	contains "$(vcpio write tar -o - | bsdtar -tvf -)" dr-xr-xr-x
}

@test "layer lines lay any source in their order, and the list's other lines come on top" {
	base_tree
	pack base | gzip >base.img
	text_file role/etc/motd role
	text_file role/etc/role role
	images tar tar etc/role=tar
	echo "layer role" >role.list
	echo list >motd
	printf '%s\n' "file /etc/motd motd 644 0 0" "layer base.img" "LAYER role.list" "optional layer absent" 'layer ${TAR}' >list
	echo "file /etc/motd motd 644 0 0" >own
	TAR=tar vcpio write list -o out --depfile deps
	vcpio write base.img role tar own -o - | cmp - out
	equal "$(tail -c +$(($(stat -c %s base.img) + 1)) out | tr -d '\0' | grep -ao 'etc/motdlist\|etc/roletar' | xargs)" "etc/motdlist etc/roletar"
	contains "$(<deps)" role/etc/role
	TAR=tar fails 1 "is both a list among the sources and the output" vcpio write list -o role.list
	fails 1 "(standard input):1: expected: layer LOCATION [UID GID]" vcpio write - -o out <<<"layer role 0"
	fails 1 "(standard input):1: $PWD/absent: No such file" vcpio write - -o out <<<"layer absent"
}

@test "a layer has its own owner, whatever kind it is" {
	needs_root
	for kind in folder tar image other; do text_file $kind/$kind.txt x; done
	chown -R 9:9 folder tar image other
	tar -C tar -cf 1.tar tar.txt
	pack image >1.img
	printf 'layer %s\n' "folder 1 2" "1.tar 3 4" "1.img 5 6" other >list
	contains "$(vcpio write list -o out 2>&1)" "1.img: is flattened, since a layer line gives it an owner"
	equal "$(modes_in out folder.txt tar.txt image.txt other.txt)" "644:1:2 644:3:4 644:5:6 644:9:9"
	vcpio write list 1.tar -o out
	equal "$(modes_in out tar.txt)" 644:9:9
}

@test "a cycle of lists is an error, and lists that multiply get a quick refusal" {
	echo "layer b" >a
	printf '# b\nlayer ./alias\n' >b
	ln -s a alias
	fails 1 "a:1: b:2: ./alias: is a layer of itself" vcpio write a -o out
	for n in {1..30}; do printf 'layer %s\n' "l$((n + 1))"{,} >"l$n"; done
	echo "dir /x 755 0 0" >l31
	fails 1 "more than 10000 layers" vcpio write l1 -o out
	vcpio write l28 -o out
	equal "$(names_in out)" x
}

@test "a mount follows what a layer line names" {
	text_file role/one 1
	echo "layer role" >inner
	printf 'layer inner\noptional layer late\n' >list
	mounted list
	equal "$(names_in "$A")" one
	text_file role/two 2
	equal "$(names_in "$A" | xargs)" "one two"
	echo "dir /three 755 0 0" >inner
	text_file late/four 4
	equal "$(names_in "$A" | xargs)" "four three"
}

@test "under --each a child's owner becomes root, and its list has \${HOST}" {
	needs_root
	text_file base/usr/bin/chage x
	chown 0:42 base/usr/bin/chage && chmod 2755 base/usr/bin/chage
	text_file base/home x && chown 1000:1000 base/home
	text_file hosts/a/own a
	text_file hosts/a/other a
	chown -R 1000:1000 hosts/a && chown 7:1000 hosts/a/other
	text_file data/b/name b
	printf 'layer data/${HOST}\ndir /${HOST} 755 0 0\n' >hosts/b
	HOST=wrong mounted --each hosts base
	equal "$(modes_in mnt/a/initramfs.cpio own other home usr/bin/chage)" "644:0:0 644:7:1000 644:1000:1000 2755:0:42"
	equal "$(names_in mnt/b/initramfs.cpio | sort | xargs)" "b home name usr usr/bin usr/bin/chage"
	stop
	mounted --each hosts --owner keep base
	equal "$(modes_in mnt/a/initramfs.cpio own)" 644:1000:1000
}

@test "--owner warns where it changes whom a set-ID file runs as" {
	needs_root
	for name in chage su plain; do text_file tree/$name x; done
	chown 0:42 tree/* && chmod 2755 tree/chage && chmod 4755 tree/su
	tar -C tree -cf tar .
	pack tree >image
	for source in tree tar image; do
		for command in "write --flatten -q -o out" "extract -C unpacked"; do
			rm -rf unpacked
			# shellcheck disable=SC2086
			said=$(vcpio $command --owner 0:0 $source 2>&1 | grep set-ID)
			contains "$said" "chage is set-ID, and now runs as the owner that was given"
			equal "$(wc -l <<<"$said")" 1
		done
	done
	equal "$(vcpio write -q --owner 0:42 tree -o out 2>&1)" ""
	images tar top.tar .wh.chage
	equal "$(vcpio write -q --flatten --owner 0:0 image top.tar -o out 2>&1)" ""
}
