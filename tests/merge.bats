#!/usr/bin/env bats
# The root, early files, the joints between segments, and what must not pass in silence.
# shellcheck disable=SC2016

load common

# The mode and owner of each entry for the root, according to GNU cpio, with repeats left out.
roots_of() {
	{ while cpio -tvn --quiet 2>/dev/null; do :; done; } <"$1" | awk '$NF == "." { print $1, $3 ":" $4 }' | uniq | xargs
}

# The names in the archive that comes first.
first_archive() {
	cpio -t --quiet <"$1" | xargs
}

@test "microcode from an image without folder entries is never lost" {
	sample_tree
	text_file "ucode/$UCODE" microcode
	text_file acpi/kernel/firmware/acpi/table.aml table
	(cd ucode && echo "$UCODE" | cpio -o -H newc --quiet) >u.img
	for command in "write u.img tree" "write u.img tree acpi" "write --compress gzip tree u.img" \
		"stage --freeze=never u.img tree" "stage --freeze=never --compress gzip u.img tree"; do
		# shellcheck disable=SC2086
		vcpio $command -o out
		equal "$command: $(cpio -i --quiet --to-stdout "$UCODE" <out)" "$command: microcode"
		contains "$(first_archive out)" "kernel/x86 kernel/x86/microcode $UCODE"
	done
}

@test "early files have an archive of their own, and a microcode archive stays as it is" {
	sample_tree
	text_file "tree/$UCODE" microcode
	for options in "" "--compress zstd"; do
		# shellcheck disable=SC2086
		vcpio write $options tree -o out
		equal "$(first_archive out)" "kernel kernel/x86 kernel/x86/microcode $UCODE"
	done
	contains "$(lsinitramfs out | xargs)" "etc/motd init"
	mkdir early && mv tree/kernel early && echo 1 >early/early_cpio
	pack early >u.img
	vcpio write --compress zstd u.img tree -o out
	cmp -n "$(stat -c %s u.img)" u.img out
	tail -c +$(($(stat -c %s u.img) + 1)) out | zstd -dc | holds - tree
}

# bats test_tags=long
@test "dracut's lsinitrd finds /init, whichever source has the microcode, and though none has a root" {
	export dracutbasedir
	dracutbasedir=$(unpacked_package dracut-core)/usr/lib/dracut
	text_file tree/init text
	text_file "old/$UCODE" old
	text_file old/early_cpio 1
	text_file "new/$UCODE" new
	pack old >u.img
	calls newc 100755:init:text 0:TRAILER!!! >rootless.cpio
	calls newc 40755:kernel 40755:kernel/x86 "40755:${UCODE%/*}" "100644:$UCODE:old" 0:TRAILER!!! >rootless.u
	gzip <rootless.cpio >rootless.gz
	pack tree | gzip | cat u.img - >dracut.img
	for sources in rootless.gz rootless.cpio "rootless.u rootless.gz" "new rootless.cpio" "rootless.gz new" \
		"dracut.img new" "new dracut.img" "u.img tree new" "tree u.img"; do
		# shellcheck disable=SC2086
		vcpio write -q $sources -o out
		rm -rf into && mkdir into
		(cd into && "$dracutbasedir/../../bin/lsinitrd" --unpack ../out)
		equal "$sources: $(cat into/init)" "$sources: text"
	done
	vcpio write -q dracut.img new -o out
	equal "$(first_archive out)" ". early_cpio kernel kernel/x86 kernel/x86/microcode $UCODE"
	unmkinitramfs out both
	equal "$(cat "both/early/$UCODE" both/main/init | xargs)" "new text"
}

# bats test_tags=guest
@test "a compressed image without a root gets one in its own compression" {
	busybox_tree tree
	guest_script tree/init <<<'stat -c "root %a %u:%g" /'
	(cd tree && find . -mindepth 1 | cut -c3- | cpio -o -H newc --quiet) >raw
	printf '%s\n' 'gzip -1' 'zstd -1' 'xz -0 --check=crc32' 'lzma -0' 'lz4 -l' | while read -r name options; do
		# shellcheck disable=SC2086
		$name $options <raw >base
		vcpio write -q base -o out
		cmp -n "$(stat -c %s base)" base out
		equal "$(tail -c +$(($(stat -c %s base) + 1)) out | $name -dc | roots_of /dev/stdin)" "drwxr-xr-x 0:0"
		equal "$(vcpio verify --strict out)" "out: the kernel unpacks it whole"
		contains "$name $(boot out)" "root 755 0:0"
	done
}

@test "an early file that a later layer removes is not loaded, and one that it restores is unpacked" {
	text_file "low/$UCODE" old
	mkdir -p "gone/${UCODE%/*}" && ln -s nowhere "gone/$UCODE"
	text_file "high/$UCODE" new
	pack low >low.cpio
	pack gone >gone.cpio
	vcpio write low.cpio gone -o out
	equal "$(grep -ac '^old' out) $(field "$UCODE" .type out)" "0 symlink"
	vcpio write gone.cpio high -o out
		equal "$(early_version out "$UCODE" | sed -n 1p) $(field "$UCODE" .type out)" "new file"
	# Other folders stay behind, where they are in nothing's way.
	ln -s a gone/a && pack gone >gone.cpio
	mkdir -p high/a/b && pack high >high.cpio
	equal "$(field a .type gone.cpio high.cpio) $(field a/b .type gone.cpio high.cpio)" "dir dir"

}

@test "the root is 0755 and root's, whatever a folder's own mode is, and is not counted" {
	text_file tree/file text
	chmod 700 tree
	echo 'tree / tree' >list
	for source in tree list; do
		equal "$(vcpio write --json $source -o out | jq .entries) $(roots_of out)" "1 drwxr-xr-x 0:0"
		equal "$(vcpio list out) $(vcpio list --json out | jq length) $(vcpio explain --json out | jq .entries)" "file 1 1"
		contains "$(vcpio list -l out)" " . (implied)"
	done
	echo 'file /file tree/file 644 0 0' | vcpio gen_init_cpio - >out
	equal "$(first_archive out)" file
	(cd tree && echo file | vcpio dracut-cpio --truncate-existing ../out)
	equal "$(first_archive out)" file
	vcpio write out -o rooted
	equal "$(roots_of rooted)" "drwxr-xr-x 0:0"
}

@test "the last explicit root wins, and fillers repeat it" {
	random_file tree/file 70000
	mkdir -m 711 closed
	pack closed >base
	vcpio write tree -o implied
	echo 'dir / 0750 1 2' >slash
	echo 'dir . 0700 3 4' >dot.list
	root() { vcpio write -q --align 64K "$@" -o out && vcpio list -l out | awk '$7 == "." { last = $1 " " $3 ":" $4 } END { print last }'; }
	equal "$(root slash tree) $(roots_of out)" "drwxr-x--- 1:2 drwxr-x--- 1:2"
	equal "$(vcpio list out | xargs)" ". file"
	equal "$(root slash dot.list tree)" "drwx------ 3:4"
	equal "$(root dot.list base tree)" "drwx--x--x $(id -u):$(id -g)"
	equal "$(root base slash)" "drwxr-x--- 1:2"
	equal "$(root slash implied)" "drwxr-x--- 1:2"
	equal "$(root base implied)" "drwx--x--x $(id -u):$(id -g)"
	echo 'slink / elsewhere 777 0 0' >list
	fails 1 "list:1: the root can only be a dir or a tree" vcpio list list
}

@test "streams of one codec follow each other as with cat, and lz4 ends in four NULs" {
	text_file low/a low
	text_file high/b high
	for name in zstd gzip xz lz4; do
		vcpio write --compress $name low -o base
		vcpio write --compress $name high -o top
		vcpio write --compress $name base high -o out
		vcpio write base top -o joined
		for image in out joined; do
			equal "$name $($name -dc <$image | grep -ao 'TRAILER!!!' | wc -l)" "$name 2"
			[[ $name == lz4 ]] || lsinitramfs $image
		done
		[[ $name == lz4 ]] || cat base top | cmp - joined
	done
	pack low | lz4 -l >base
	vcpio write base -o alone
	cmp alone <(cat base && printf '\0\0\0\0')
		# To the kernel, streams that touch are one, in which a header would be out of line.
	{ pack low && printf '\0'; } >uneven
	lz4 -l <uneven >uneven.lz4
	for sources in "uneven.lz4 high" "uneven.lz4 top" "uneven top"; do
		# shellcheck disable=SC2086
		vcpio write -q --compress lz4 $sources -o apart
		equal "$(od -An -v -tx1 apart | tr -d ' \n' | grep -o 0000000002214c18 | wc -l) $(vcpio list apart | xargs)" "1 . a b"
	done
	for image in out joined top; do cmp <(tail -c 4 $image) <(printf '\0\0\0\0'); done
}

@test "a variable in a name is expanded if it is set and not quoted, and otherwise warned of" {
	echo data >data
	cat >list <<-'END'
		file /lib/${KVER}/a data 644 0 0 /${KVER}.link
		dir "/${KVER}" 755 0 0
		dir /${UNSET}/$x${ 755 0 0
	END
	export KVER=6.1/rt
	equal "$(vcpio list list 2>said | xargs)" '${KVER} ${UNSET} ${UNSET}/$x${ 6.1 6.1/rt.link lib lib/6.1 lib/6.1/rt lib/6.1/rt/a'
	equal "$(cat said)" 'vcpio: warning: list:3: ${UNSET} is not set, so it stays in the name as it is; set it, or quote the name'
	equal "$(head -n 1 list | vcpio gen_init_cpio - | bsdtar -tf - | xargs)" 'lib/${KVER}/a ${KVER}.link'
		contains "$(echo 'dir /${KVER} 700 0 0' | KVER='' vcpio list - 2>&1)" ':1: /${KVER} comes to /, so this line sets the mode and owner of the root'
	echo 'slink /current ${KVER} 777 0 0' >slink
	equal "$(field current .target slink 2>said)" '${KVER}'
	contains "$(cat said)" "slink:1: variables are not expanded in a target"
	KVER=.. fails 1 "list:1: a name may not contain .." vcpio list list
}

@test "one file may be listed under two names that a symlink joins" {
	text_file tree/x data
	for lines in 'file /lib/x tree/x 644 0 0\nfile /usr/lib/x tree/x 644 0 0' 'file /lib/x tree/x 644 0 0 /usr/lib/x' \
		'file /lib/x tree/x 644 0 0\ntree /usr/lib tree 0 0'; do
		printf 'slink /lib usr/lib 777 0 0\n%b\n' "$lines" >list
		vcpio write list -o out
		equal "$(names_in out | xargs) $(bsdtar -xOf out usr/lib/x)" "lib usr usr/lib usr/lib/x data"
	done
}

@test "no name is lost where symlinks make two meet, or lead a name over its own way" {
	echo one >one
	echo two >two
	meet() { printf '%b\n' "$1" >low && printf '%b\n' "$2" >high && fails 1 "leads through a symlink to another name of this source" vcpio list low high; }
	meet 'slink /a . 777 0 0' 'file /c one 644 0 0\ndir /a/c 755 0 0'
	meet 'slink /a c 777 0 0' 'file /a/x one 644 0 0\nslink /b c 777 0 0\nfile /b/x two 644 0 0'
	text_file tree/x grafted
	printf 'tree /a/t tree\nfile /a/t/x two 644 0 0\n' >high
	equal "$(vcpio write -q low high -o - | bsdtar -xOf - c/t/x)" two
	echo 'slink /a . 777 0 0' >low
	calls newc 100644:a/a:data 0:TRAILER!!! >image
	fails 1 "image: a/a is dropped: it removes a symlink that its own name leads through (a, from low:1)" vcpio list low image
}

@test "early files that cannot be put right are refused" {
	table=kernel/firmware/acpi/t.aml
	text_file "high/$table" new
	calls newc 40755:kernel 40755:kernel/firmware 40755:kernel/firmware/acpi 100644:a::7:2 "100644:$table:old:7:2" 0:TRAILER!!! >linked
	fails 1 "/$table would be loaded in its old version too" vcpio write linked high -o out
		echo "slink $table /dev/null 777 0 0" >gone
	fails 1 "/$table would still be loaded early" vcpio write linked gone -o out
	calls newc 100644:kernel/firmware/acpi/other.aml:data | gzip >packed
	pack high | gzip >folders
	equal "$(vcpio list packed folders 2>/dev/null | sed -n 1,4p | xargs)" "kernel kernel/firmware kernel/firmware/acpi kernel/firmware/acpi/other.aml"

	contains "$(vcpio write packed high -o out 2>&1)" "other.aml is not found early, since it is compressed"
	calls newc 100644:kernel/other:data | gzip >packed
	fails 1 "packed: kernel/other has no folder of its own" vcpio write packed high -o out
}

@test "a symlink may become a file and then a folder" {
	mkdir -p low/usr
	ln -s usr low/lib
	text_file file/lib text
	text_file folder/lib/x new
	pack low | gzip >base
	pack folder | gzip >top
	for last in folder top; do
		vcpio stage --freeze=never --no-compat-tail base file $last -o out
		equal "$(vcpio list -l out | awk '$7 ~ /^lib/ { print substr($1, 1, 1), $7 }' | xargs)" "l lib p lib d lib - lib/x"
	done
}

@test "an image keeps the way that it took, although a later layer changes it" {
	mkdir -p low/usr/lib
	ln -s usr/lib low/lib
	calls newc 100644:lib/x:data 0:TRAILER!!! >image
	text_file high/lib text
	vcpio write low image high -o out
	equal "$(vcpio list -l out | awk '$7 != "." { print substr($1, 1, 1), $7 }' | xargs)" "l lib d usr d usr/lib - lib/x - lib"
	text_file high/usr text
	fails 1 "high: usr cannot replace a folder that is not empty (usr, from low)" vcpio list low image high
}

@test "what the kernel has of its own is overridden, or warned of" {
	equal "$(echo 'nod /dev/console 600 0 0 c 5 1' | vcpio list - | xargs)" "dev dev/console"
	equal "$(echo 'nod /dev/console 600 0 0 c 4 64' | vcpio list - | xargs)" "dev dev/console dev/console"
	text_file tree/dev script
	contains "$(vcpio write tree -o out 2>&1)" "tree: dev is dropped by a usual kernel"
		calls newc 40755:. 40755:dev 0:TRAILER!!! >image
	said=$(vcpio write image tree -o out 2>&1)
	contains "$said" "tree: dev is dropped by a usual kernel"
	calls newc 40755:. 100644:dev/x:data 0:TRAILER!!! >image
	equal "$(vcpio write -q image -o out 2>&1)" ""
	cmp image out
}

@test "an idle --exclude, lost capabilities and --crc are warned of" {
	needs_root
	sample_tree
	install -D /bin/true tree/bin/ping
	setcap cap_net_raw+p tree/bin/ping
	echo 'file /listed tree/bin/ping 755 0 0' >list
	for command in write "stage --freeze=never"; do
		# shellcheck disable=SC2086
		said=$(vcpio $command -q --crc --exclude motd --exclude '*d' --exclude etc/mtod tree list -o out 2>&1)
		equal "$(grep -e --exclude <<<"$said")" "vcpio: warning: --exclude etc/mtod matches nothing"
		contains "$said" "bin/ping loses its file capabilities"
		equal "$(grep -c 'Linux 5.10 panics' <<<"$said")" 1
	done
	contains "$(vcpio write -q list -o out 2>&1)" "listed loses its file capabilities"
	mounted tree
	contains "$(cat "$LOGS/daemon")" "bin/ping loses its file capabilities"
}

# bats test_tags=shares
@test "a mount of a mounted archive shares the first one's sources, and follows them" {
	sample_tree
	text_file high/extra text
	mkdir boot lower
	needs_fuse
	for option in --pin --as-link; do
		start vcpio mount -f $option tree lower
		mounted --outdir boot lower/initramfs.cpio high
		random_file tree/data/300000 300000
		cp "$A" mnt/out/out
		vcpio cp "$A" boot/cp
		equal "$(find . -maxdepth 1 -name '.vcpio-reflink-*')" ""
		cp --reflink=always mnt/reflink/initramfs.cpio boot/link
		for copy in boot/*; do
			blocks shared "$copy" tree
			vcpio write -q lower/initramfs.cpio high -o - | cmp - "$copy"
		done
		stop
		stop
	done
}

@test "verify warns of a missing root, and compares one that the sources describe" {
	sample_tree
	(cd tree && find . -mindepth 1 | sort | cpio -o -H newc --quiet) >rootless
	contains "$(vcpio verify rootless tree 2>&1)" "warning: there is no entry for the root, so / is world-writable"
	pack tree >out
	equal "$(vcpio verify out tree 2>&1)" "out: the kernel unpacks it whole, and it matches the sources"
	echo 'dir / 700 0 0' >list
	fails 1 "out: 1 problem" vcpio verify out tree list
	equal "$(exits 1 vcpio verify --json out tree list | jq -c .errors)" '[{"severity":"error","code":"differs","name":".","message":"the root differs in mode"}]'
}

@test "verify knows what else the kernel drops, and what its own archive has" {
	finds() {
		calls newc 40755:. "${@:3}" 0:TRAILER!!! >image
		contains "$(exits "$1" vcpio verify --json image | jq -c "$2")" "$MESSAGE"
	}
	MESSAGE="firmware is dropped: the name that it is a hard link to is gone" \
		finds 1 .errors 100644:kernel/firmware/acpi/a.aml:table:7:2 100644:firmware::7:2
	MESSAGE="x/ is dropped: only the name of a folder may end in a slash" finds 1 .errors 100644:x/:data
	MESSAGE="[]" finds 0 .errors 100644:dev/x:data
	MESSAGE="dev is dropped by a usual kernel" finds 0 .warnings 100644:dev:data
	gzip </dev/null >empty.gz
	text_file tree/file text
	fails 1 "empty.gz: begins with a compressed stream that holds no archive" vcpio write empty.gz tree -o out
	vcpio write tree empty.gz -o out
}
