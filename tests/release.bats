#!/usr/bin/env bats
# The two promises to users of a release, checked against each release itself, which is run as `old`.
#
# What is released, its commands, options, exit statuses, JSON keys, mount layout and configuration,
# keeps working in every later release; a corrected wrong result is no break.
#
# What users stored with a release (lists, initrd.conf, archives and any marks on them, loader
# entries, the side channel) opens whole in every later one.
# shellcheck disable=SC2016,SC2086
# bats file_tags=slow

load common
load examples
load installed

# Format version 1, and version 2, which adds the lines for programs and modules, the keys `share`
# and `overlay`, and the root entry. Each is built once, and kept in the cache.
FIRST=0b7d602 LATEST=1e9600a
RELEASES=("$FIRST" "$LATEST")

setup_file() {
	local release
	for release in "${RELEASES[@]}"; do
		install -D "$(built_release "$release")/root/usr/local/bin/vcpio" "$SCRATCH/$release/old"
	done
}

# against COMMIT: makes `old` that release, and goes to an empty folder.
against() {
	echo "against $1"
	PATH=$SCRATCH/$1:$PATH RELEASED=$CACHE/release-$1
	mkdir "$XFS/$1"
	cd "$XFS/$1" || return
}

commands() {
	old --help | awk '/^  [a-z]/ { print $1 }'
}

# options COMMAND: one a line, short and long, as "-o" or "--align BYTES".
options() {
	old "$1" --help | sed -En 's/^ +(-[^ ]+( [^ ]+)?)  .*/\1/p' |
		sed -E 's/^(-.), (--[a-z-]+)(=.*)?/\1\3\n\2\3/' | tr '=' ' '
}

# values OPTION PLACEHOLDER: each that the release's help names, or else a typical one.
values() {
	case $1 in
	--refresh) echo watch scan never ;;
	--reflink | --freeze) echo auto always never ;;
	--sparse) echo never auto ;;
	--compress) echo zstd gzip:1 pigz xz:1 lz4 ;;
	--owner) echo 1:2 keep ;;
	*) case $2 in
		"") echo none ;;
		BYTES | ALIGN) echo 4096 ;;
		EPOCH | TIME | OCTAL) echo 600 ;;
		DIR) echo folder ;;
		OPT,...) echo ro ;;
		*) echo word ;;
		esac ;;
	esac
}

# Each command with each of its options and values, one a line.
usages() {
	local command option placeholder value
	for command in $(commands); do
		while read -r option placeholder; do
			for value in $(values "$option" "$placeholder"); do
				echo "$command $option ${placeholder:+$value}"
			done
		done < <(options "$command")
	done
}

# Every path into JSON values, with its type.
shape() {
	jq -r 'paths as $path | "\($path | map(strings // "[]") | join(".")) \(getpath($path) | type)"' |
		sort -u
}

# keeps OLD NEW: two texts, of which the second has every line of the first.
keeps() {
	[[ -n $1 ]]
	equal "$(comm -23 <(sort -u <<<"$1") <(sort -u <<<"$2"))" ""
}

# unpacked ARCHIVE: what the kernel makes of it, but for the root, which the first release left open to all.
unpacked() {
	stacks describe "$1" | grep -v '^\. \|^\.vcpio-pad '
}

# stored ARCHIVE COMMAND [OPTION...] -- SOURCE...: made by the release, and then read in every way.
stored() {
	local archive=$1 command=$2 options=()
	shift 2
	while [[ $1 != -- ]]; do options+=("$1") && shift; done
	shift
	old "$command" -q "${options[@]}" "$@" -o "$archive"
	equal "$(vcpio list "$archive")" "$(old list "$archive")"
	equal "$(vcpio list -l "$archive")" "$(old list -l "$archive" | sed 's/(filler)$/(padding)/')"
	vcpio list --json "$archive" | jq -e --argjson old "$(old list --json "$archive")" '
		length == ($old | length) and ([., $old] | transpose | all(.[0] + .[1] == .[0]))'

	vcpio verify "$archive" "$@"

	text_file top/added new
	vcpio write -q "$archive" top -o layered
	equal "$(unpacked layered | grep -v '^added ')" "$(unpacked "$archive")"
	vcpio verify layered "$archive" top
	vcpio verify layered "$@" top
}

@test "every command and option in the release's help is still accepted" {
	for release in "${RELEASES[@]}"; do
		against $release
		usages >"$LOGS/usages.$release"
	done
	equal "$(wc -l <"$LOGS/usages.$FIRST") $(wc -l <"$LOGS/usages.$LATEST")" "151 242"
	sort -u "$LOGS"/usages.* | while read -r words; do
		said=$(vcpio $words -h 2>&1)
		contains "$said" "Usage: "
	done
	# That shows something only because an option is judged before the -h that follows it.
	fails 2 "unknown option --bogus" vcpio write --bogus -h
	fails 2 "--align=3: expected" vcpio write --align 3 -h
	contains "$(vcpio --version)" "vcpio "
}

@test "usual failures have the release's statuses" {
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		echo "bogus /a" >bad.list
		echo "file /a missing 644 0 0" >missing.list
		old write -q tree -o image
		head -c 3000 image >short
		text_file other/file other
		calls newc 100644:no/parent 0:TRAILER!!! >orphan
		while IFS='|' read -r status message words; do
			for program in old vcpio; do fails "$status" "$message" env $program $words; done
		done <<-'END'
			2|bogus|bogus
			2|--bogus|write --bogus tree -o out
			2|-o|write tree
			2|--align|write --align 3 tree -o out
			2|--compress|write --compress bogus tree -o out
			2|--entry|stage --kernel image tree -o out
			1|missing|write missing -o out
			1|missing|write tree -o missing/out
			1|missing|mount tree missing
			1|missing|cp missing out
			1|missing|explain missing
			1|bad.list:1|list bad.list
			1|missing.list:1|list missing.list
			1|cut short|list short
			1|--max-size|stage --max-size 1K tree -o out
			1|not staged|stage --freeze=never orphan -o out
			1||verify image other
			1||verify orphan
			1||exec false
			126|bad.list|exec ./bad.list
			127|missing|exec ./missing
			1|Usage|gen_init_cpio
			255|missing.list:1|gen_init_cpio missing.list
		END
		[[ ! -e out ]]
	done
}

@test "every JSON key of the release is still there, with its type" {
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		echo "nod /console 600 0 0 c 5 1" >list
		kernels bzimage 6.1.0 >vmlinuz
		old write -q --compress gzip tree -o base
		for words in "write tree -o $EXT4/out" "cp base $EXT4/out" "list base list" "explain base tree" \
			"stage --dry-run tree -o $EXT4/out" \
			"stage --freeze=never --backup --kernel vmlinuz --entry $EXT4/entries tree -o $EXT4/out"; do
			for program in old vcpio; do
				echo before >"$EXT4/out"
				$program $words --json >$program.json
			done
			keeps "$(shape <old.json)" "$(shape <vcpio.json)"
		done
	done
	for words in "verify --json base tree" "diff --json base list" "write --json --share-with tree base -o out" \
		"stage --json --freeze=never --share-with tree base -o out"; do
		for program in old vcpio; do
			cp base out
			IS_JUDGED=1 $program $words >$program.json && status=0 || status=$?
			echo "status $status" >$program.shape
			shape <$program.json >>$program.shape
		done
		keeps "$(<old.shape)" "$(<vcpio.shape)"
	done
}

@test "a mount has the release's names, and its status has the release's keys" {
	needs_fuse
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		mkdir mnt
		for options in "" "--name reflink" "--pin -o name=initrd,outdir=$EXT4"; do
			for program in old vcpio; do
				start $program mount -f $options tree mnt
				{
					find mnt -mindepth 1 -maxdepth 1 -printf '%P %y %m\n'
					shape <mnt/status.json
					state '{generation, entries, refresh, watching, pin, error} | tojson'
				} >$program.seen
				stop
			done
			keeps "$(cat old.seen)" "$(cat vcpio.seen)"
		done
	done
}

@test "the release's lists give the same tree" {
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		text_file "my note" note
		text_file ucode ucode
		cat >every.list <<-'END'
			# Every kind of line, in no order.
			file /usr/bin/tool ${TREE}/bin/tool 4755 1 2 /sbin/alias  # two names
			slink /lib usr/lib 777 0 0
			file "/lib/a b\tc\x41\101" "my note" 600 0 0
			file /empty /dev/null 644 0 0
			file kernel/x86/microcode/GenuineIntel.bin ucode 644 0 0
			nod /dev/console 600 0 0 c 5 1
			NOD dev/loop0 660 0 6 b 7 0
			pipe /run/fifo 644 0 0
			sock /run/socket 666 0 0
			tree / tree
			tree /opt tree/etc 7 8
			dir /opt 700 0 0
			file /etc/motd "my note" 644 3 4
			dir "/${TREE}" 755 0 0
		END
		sed 's/$/\r/; 1s/^/\xef\xbb\xbf/' every.list >windows.list
		export TREE=tree
		for list in every.list windows.list; do
			old write -q $list -o before
			vcpio write -q $list -o after
			contains "$(unpacked before)" "usr/lib/a b"
			diff <(unpacked before) <(unpacked after)
		done
	done
}

@test "the release's plain, aligned, summed and compressed archives open whole" {
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		random_file flat/one 70000
		random_file flat/two 70000
		stored plain write -- tree
		stored filled write --align 64K -- tree
		(($(bsdtar -tf filled | grep -cx 'bin\|\.') > 2))
		stored padded write --align 64K -- flat
		[[ $release != "$FIRST" ]] || contains "$(bsdtar -tf padded)" .vcpio-pad
		stored summed write --crc -- tree
		equal "$(head -c 6 summed)" 070702
		for name in zstd gzip xz lz4; do stored $name.img write --compress $name:1 -- tree; done
	done
}

@test "the release's layered and staged archives open whole" {
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		mkdir -p tree/usr/lib
		ln -s usr/lib tree/lib
		text_file tree/$UCODE old
		text_file high/$UCODE new
		text_file high/lib/x new
		text_file high/bin/tool replaced
		old write -q tree -o raw
		old write -q --compress zstd tree -o packed
		for base in raw packed; do
			stored guarded write -- $base high
			equal "$(old list --json guarded | jq -r '.[] | select(.type == "fifo").name' | grep bin)" bin/tool
			stored staged stage --freeze=never -- $base high
		done
		stored staged stage --freeze=never -- tree
	done
}

@test "verify warns that the first release's archives leave the root open to all" {
	against $FIRST
	busybox_tree tree
	old write -q tree -o before
	vcpio write -q tree -o after
	vcpio verify before tree 2>warnings
	contains "$(cat warnings)" "vcpio: warning: "
	contains "$(cat warnings)" root
	vcpio verify after tree 2>warnings
	equal "$(cat warnings)" ""
}

@test "staging again keeps the release's loader entry" {
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		
		rm -rf "${EXT4:?}/boot"
		mkdir "$EXT4/boot"
		stage() {
			$1 stage --json --freeze=never tree -o "$EXT4/boot/initrd" --kernel vmlinuz \
				--entry "$EXT4/boot/loader/entries" --title "My system" --cmdline 'quiet a="b c"'
		}
		# The second kernel finds its name taken, and is named after its digest.
		for kernel in one two; do
			kernels bzimage "6.1.0-$kernel" >vmlinuz
			stage old
			names=$(find "$EXT4/boot" | sort) entry=$(cat "$EXT4"/boot/loader/entries/*)
			text_file tree/etc/motd "with $kernel"
			equal "$(stage vcpio | jq -c '[.unchanged, .kernel.unchanged, .removed]')" "[false,true,[]]"
			equal "$(find "$EXT4/boot" | sort)" "$names"
			equal "$(cat "$EXT4"/boot/loader/entries/*)" "${entry/$'\n'/$'\n'version 6.1.0-$kernel$'\n'}"
			vcpio verify "$EXT4/boot/initrd" tree
		done
		contains "$entry" initrd.kernel-
	done
}

# bats test_tags=shares
@test "cp and exec of either version share blocks from a mount of the other" {
	needs_fuse
	for release in "${RELEASES[@]}"; do
		against $release
		sample_tree
		mkdir mnt
		for pair in old:vcpio vcpio:old; do
			start ${pair%:*} mount -f tree mnt
			equal "$(${pair#*:} cp --json --reflink=always "$A" copied | jq .entries)" "$(state .entries)"
			${pair#*:} exec cp --reflink=always "$A" cloned
			equal "$(state .read_bytes)" 0
			for copy in copied cloned; do
				blocks shared $copy tree
				cmp "$A" $copy
				rm $copy
			done
			stop
		done
	done
}

@test "the drop-ins give the release's bytes" {
	for release in "${RELEASES[@]}"; do
		against $release
		cp "$RELEASED"/source/tests/data/gen_init_cpio/* .
		./make-files
		export DATA=data
		count=0
		while read -r _ words; do
			old gen_init_cpio -o before $words
			vcpio gen_init_cpio -o after $words
			cmp before after
			((++count))
		done < <(grep -v '^#' expected)
		((count >= 15))

		sample_tree
		text_file tree/$UCODE ucode
		rm before after
		for options in "" "--data-align 4096" "--mtime 5 --owner 1:2 --data-align 65536" --truncate-existing; do
			(cd tree && find . -print0 | old dracut-cpio --null $options ../before)
			(cd tree && find . -print0 | vcpio dracut-cpio --null $options ../after)
			cmp before after
		done
	done
}

# The installation lies over the machine's folders only in this command's own mount namespace.
installed() {
	unshare --mount sh -ec '
		mount -t overlay -o "ro,lowerdir=$PWD/$0/etc:/etc" overlay /etc
		mount -t overlay -o "ro,lowerdir=$PWD/$0/usr/local:/usr/local" overlay /usr/local
		mount --bind "$1" /boot
		shift
		exec "$@"' "$1" "$BTRFS/boot" "${@:2}"
}

install_both() {
	local once=$SCRATCH/installation
	[[ -d $once ]] || meson install -C "$BUILD" --no-rebuild --quiet --destdir "$once"
	cp -a "$once" new
	cp -a "$RELEASED/root" old
	rm -rf "${BTRFS:?}"/{boot,esp}
}

@test "an initrd.conf that worked with the release's hooks works with these" {
	needs_root
	for release in "${RELEASES[@]}"; do
		against $release
		install_both
		sample_tree trees/9.9
		echo 'file /version trees/${KVER}/etc/motd 644 0 0' >9.9.list
		kernels bzimage 6.1.0 >vmlinuz
		mkdir conf
		printf 'layout=bls\ninitrd_generator=vcpio\n' >conf/install.conf
		tee {old,new}/etc/vcpio/initrd.conf <<-END
			# Every key, and every way to write a value.
			source = $PWD/trees/\${KVER}
			  SOURCE	= "$PWD/\${KVER}.list"  # quoted
			option=--backup
			option = '--freeze=never'
			option = --owner=3:4
			output = /boot/initrd.img-\${KVER}
		END
		mkdir -p "$BTRFS"/{boot,esp/loader/entries}
		for version in old new; do
			installed $version /etc/kernel/postinst.d/vcpio 9.9 vmlinuz
			installed $version env BOOT_ROOT="$BTRFS/esp" MACHINE_ID=0123456789abcdef0123456789abcdef \
				KERNEL_INSTALL_CONF_ROOT="$PWD/conf" \
				KERNEL_INSTALL_PLUGINS="/etc/kernel/install.d/87-vcpio.install /usr/lib/kernel/install.d/90-loaderentry.install" \
				kernel-install add 9.9 "$PWD/vmlinuz"
			{
				unpacked "$BTRFS/boot/initrd.img-9.9"
				unpacked "$BTRFS"/esp/0123*/9.9/initrd
				cat "$BTRFS"/esp/loader/entries/*
			} >$version.seen
		done
		equal "$(grep -c '^version -\|^etc/motd .* 3:4 ' old.seen)" 4
		diff old.seen new.seen
		cp "$BTRFS/boot/initrd.img-9.9" previous
		echo edited >trees/9.9/etc/motd
		installed new /etc/kernel/postinst.d/vcpio 9.9 vmlinuz
		cmp previous "$BTRFS/boot/initrd.img-9.9.old"
		DEB_MAINT_PARAMS="'remove'" installed new /etc/kernel/postrm.d/vcpio 9.9
		equal "$(ls -A "$BTRFS/boot")" ""
	done
}

@test "the latest release's share and overlay keys give the same image" {
	needs_root
	against $LATEST
	install_both
	sample_tree
	text_file high/etc/motd overlaid
	echo "dir /made 755 0 0" >high.list
	pack tree | zstd >stock
	mkdir "$BTRFS/boot"
	for share in yes no; do
		printf '%s\n' "share = $share" "overlay = $PWD/high" "overlay = $PWD/high.list" 'option = --freeze=never' |
			tee {old,new}/etc/vcpio/initrd.conf
		for version in old new; do
			cp stock "$BTRFS/boot/initrd.img-9.9"
			installed $version sh -c '/etc/initramfs/post-update.d/*vcpio* 9.9 /boot/initrd.img-9.9'
			cp "$BTRFS/boot/initrd.img-9.9" $version.img
		done
		equal "$(vcpio cat new.img etc/motd)" overlaid
		vcpio diff --times old.img new.img
	done
}

# Sources of every kind, which overlap, and a small system in ./root.
all_kinds() {
	against $LATEST
	sample_tree
	mkdir -p tree/usr/lib
	ln -s usr/lib tree/lib
	mkfifo tree/fifo
	text_file early/$UCODE early
	text_file high/$UCODE new
	text_file high/lib/x new
	head -c 9000 tree/bin/tool | install -D /dev/stdin high/bin/tool
	cp -a tree twins
	random_file twins/data/70001 70001
	small_root
	library $LIBS/libone.so.1
	program /usr/bin/one -L "root$LIBS" -l:libone.so.1
	library $LIBS/libextra.so.1
	module base firmware=base.bin
	module top depends=base
	text_file root/lib/firmware/base.bin base
	text_file root/lib/firmware/more/x.bin more
	index_modules
	cat >files.list <<-'END'
		file /bin/linked tree/data/70001 4755 1 2 /sbin/alias
		file /again tree/data/70001 600 0 0
		file /empty /dev/null 644 0 0
		slink /link again 777 0 0
		nod /dev/console 600 0 0 c 5 1
		tree /opt tree/etc 7 8
	END
	printf '%s\n' "program one" "library libextra.so.1" "module top" "firmware more" "optional program absent" >needs.list
	tar -cf tree.tar -C tree .
	zstd -q tree.tar
	pack tree >raw
	old write -q tree -o aligned
	zstd -q raw -o zstd
	gzip <raw >./gzip
	xz -0 -C crc32 <raw >./xz
	lz4 -ql <raw >./lz4
	pack early >ucode
	cat ucode zstd >layered
	uki uki .ucode=ucode .initrd=zstd
	SYSTEM="--sysroot root --kver $KERNEL"
}

# same_bytes COMMAND ARGUMENT...: of both versions, in ./out, which begins as a copy of $BEFORE.
same_bytes() {
	local program
	echo "$*"
	for program in old vcpio; do
		rm -f out
		[[ -z ${BEFORE:-} ]] || cp "$BEFORE" out
		$program "$@" 2>$program.said || { cat $program.said && false; }
		mv out $program.out
	done
	if [[ $* == *--compress* ]]; then
		# The streams are cut and numbered differently.
		vcpio diff --times old.out vcpio.out
		old verify vcpio.out old.out >/dev/null 2>&1 || ! old verify old.out old.out >/dev/null 2>&1
	else
		cmp old.out vcpio.out
	fi
	equal "$(stat -c %a vcpio.out)" "$(stat -c %a old.out)"
}

@test "write gives the latest release's bytes" {
	all_kinds
	for sources in raw aligned zstd gzip xz lz4 layered uki "raw zstd" "lz4 lz4"; do
		for options in "" --align={0,64K} --compress=zstd:1 --flatten "--flatten --crc --owner=1:2 --mtime=5" \
			"--flatten --no-hardlinks --exclude=data/4*" --share-with=twins; do
			same_bytes write -q --no-sync $options $sources -o out
		done
	done
	for sources in tree files.list tree.tar tree.tar.zst "tree high files.list" {raw,aligned,zstd,layered,uki}\ high \
		"early gzip files.list" "ucode raw high" "files.list xz tree.tar" "$SYSTEM needs.list" "$SYSTEM --program one --module top zstd"; do
		for options in "" --align={0,512,64K} --owner={1:2,keep} --mtime=5 --crc --no-hardlinks --flatten \
			"--flatten --exclude=tool --exclude=etc/" "--crc --no-hardlinks --share-with=twins" \
			--share-with=twins --compress={zstd:1,gzip:1,xz:0,lz4}; do
			# The release let a tar's . give the root to that owner.
			[[ $options != --owner=1:2 || $sources != *.tar* ]] || continue
			same_bytes write -q --no-sync $options $sources -o out
		done
		SOURCE_DATE_EPOCH=1000 same_bytes write -q $sources -o out
	done
}

@test "stage gives the latest release's bytes, in place too" {
	all_kinds
	for options in "" --no-compat-tail --align=64K --flatten --share-with=twins --compress=zstd:1; do
		for sources in tree "tree.tar files.list" zstd "layered high" "uki high" "$SYSTEM raw needs.list"; do
			same_bytes stage -q --freeze=never $options $sources -o out
		done
		for base in raw aligned zstd layered; do
			BEFORE=$base same_bytes stage -q --freeze=never $options out high -o out
			cp old.out staged
			BEFORE=staged same_bytes stage -q --freeze=never $options out high -o out
			BEFORE=staged same_bytes stage -q --freeze=never $options out high files.list -o out
		done
	done
}

@test "a mount, and cp from it, give the latest release's bytes" {
	needs_fuse
	all_kinds
	for words in tree "--crc --align=64K tree files.list" "layered high" "--share-with=twins uki" \
		"--no-hardlinks --mtime=5 tree.tar.zst" "$SYSTEM needs.list"; do
		old write -q $words -o expected
		mounted $words
		cmp expected "$A"
		same_bytes cp -q "$A" out
		cmp expected vcpio.out
		same_bytes write -q "$A" high -o out
		stop
	done
	same_bytes cp -q layered out
}

@test "the examples on the latest release's pages print what they say" {
	needs_fuse
	against $LATEST
	own_disk xfs
	cd disk
	for page in "$RELEASED"/source/docs/vcpio-*.scd; do
		text=$(transcript "$page")
		[[ -n $text ]] || continue
		echo "$page"
		rm -rf ./*
		kernels bzimage 6.1.0 >vmlinuz
		is_true "$(transcript "$RELEASED/source/docs/vcpio.1.scd")"
		# The changelog gives these steps, for the loss of /init and for two lines of a loader entry.
		text=${text//stage --strict overlay/stage --strict --allow-unbootable overlay}
		is_true "${text//'$ cat boot/loader'/"\$ grep -v '^version \|^#' boot/loader"}"
	done
}

# bats test_tags=shares
@test "the latest release's recipes still work" {
	needs_fuse
	against $LATEST
	export RECIPES=$RELEASED/source/docs/recipes.md
	busybox_tree tree
	pack tree | zstd >initrd.img
	link_kernel
	ln -s "$(unpacked_package linux-image-cloud-amd64)/lib/modules" \
		"$(unpacked_package systemd-boot-efi)"/usr/lib/systemd/boot/efi/linuxx64.efi.stub .
	for file in overlay/etc/x GenuineIntel.bin ssdt.aml; do text_file $file text; done
	text_file guest/list 'program cat'
	while IFS='|' read -r title expected; do
		said=$(recipe "$title" 2>&1) || equal "$said" success
		contains "$said" "$expected"
		! is_mounted mnt || umount mnt
	done <<-'END'
		Edit and boot under QEMU|Hello from vcpio
		A test guest from installed programs|/dev/vda /mnt xfs
		A distribution's initrd plus an overlay|the kernel unpacks it whole
		Change a file in an image|initrd.new:
		Microcode and ACPI tables|initrd.new:
		/boot on Btrfs or XFS|boot/initrd:
		An EFI system partition|efi/initrd:
		An existing script|
		A unified kernel image from the mount|
	END
	blocks shared boot/initrd tree
	recipe_text Make make >Makefile
	recipe_text Ninja ninja >build.ninja
	for builder in make ninja; do
		rm -f initrd
		$builder
		equal "$(bsdtar -xOf initrd etc/x)" text
	done
}

@test "the latest release's README, and its line for fstab, still work" {
	needs_fuse
	against $LATEST
	link_kernel
	RECIPES=$RELEASED/source/README.md recipe_text "Boot a guest" | sed 's| /vmlinuz| vmlinuz|' >guest.sh
	# The shell's line editor throws away what comes before its prompt.
	contains "$(for _ in {1..600}; do echo 'ls -d /u*; exit' && sleep 0.2; done | timeout 200 sh -e guest.sh 3>&- || true)" /usr
	umount mnt

	sample_tree
	pack tree | gzip >initrd.img
	mkdir html
	serve html
	no_proxy='*' is_true "$(transcript "$RELEASED/source/README.md" "Serve a fleet" | sed -E \
		-e "s|sudo ||; s|/srv/|srv/|g; s|/var/www/||g; s| /initrd.img| initrd.img|; s|http://localhost|$URL|")"

	cp initrd.img srv/base.img
	text_file srv/common/common text
	grep fuse.vcpio "$RELEASED/source/docs/recipes.md" | sed "s,/srv/,$PWD&,g; s,/var/www,$PWD," >fstab
	with_vcpio_installed mount -a -T fstab
	fetch "$URL/netboot/web1/initramfs.cpio" >fetched
	equal "$(stacks describe fetched | grep -c '^common \|^etc/hostname \|^etc/motd ')" 3
}
