#!/usr/bin/env bats
# What verify and stage know of the kernel's decompressors, its early reader and /init.

load common

STAGE=(vcpio stage -q --freeze=never --no-sync)

# ./tree, which draws no warning, and ./raw, an archive of it. Its /init is for x86-64.
sound_tree() {
	mkdir tree
	head -c 4096 /dev/zero >tree/init
	printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\76\0\1\0\0\0%b\100%b\100\0\70\0\1' \
		'\0\0\0\0\0\0\0\0' '\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0' 1<>tree/init
	chmod +x tree/init
	pack tree >raw
}

# stops CAUSE: verify and stage both refuse ./image for that.
stops() {
	fails 1 "image: " vcpio verify image
	contains "$(exits 1 vcpio verify image 2>&1)" "$1"
	fails 1 "$1" "${STAGE[@]}" image -o staged
	[[ ! -e staged ]]
}

is_sound() {
	equal "$(vcpio verify --strict "$@" 2>&1 | cut -d, -f1)" "$1: the kernel unpacks it whole"
}

warnings() {
	vcpio verify --json "$@" | jq -r '.warnings[].message'
}

errors() {
	exits 1 vcpio verify --json "$@" 2>/dev/null | jq -r '.errors[].message'
}

@test "an empty stream stops the kernel as the first segment, and nowhere else" {
	sound_tree
	for compressor in gzip zstd "xz -C crc32" lzma "lz4 -l"; do
		{ $compressor </dev/null && head -c 4 /dev/zero; } >empty
		{ cat empty && gzip <raw; } >image
		fails 1 "image: 1 problem" vcpio verify image
		equal "$(errors image)" \
			"unpacking stops at the first segment, since that ${compressor%% *} stream holds no archive; leave it out"
		cat raw empty >image
		is_sound image
	done
	gzip </dev/null >empty
	"${STAGE[@]}" tree empty -o staged
	is_sound staged
	fails 1 "empty: begins with a compressed stream that holds no archive" "${STAGE[@]}" empty tree -o staged
}

@test "a gzip header may have a name, and nothing else" {
	sound_tree
	for pair in "extra:an extra field" "comment:a comment" "crc:a header CRC"; do
		flawed gzip-with "${pair%:*}" <raw >image
		stops "the kernel reads no gzip header with ${pair#*:}"
		equal "$(vcpio list image | tail -n 1)" init
	done
	fails 1 "with a header CRC; recompress it" vcpio write image -o out
	flawed gzip-with name <raw >image
	is_sound image
}

# bats test_tags=long
@test "xz may have one branch filter, for the machine of /init, in any block" {
	packed() { xz --check=crc32 "$@" --lzma2=preset=0 <raw >image; }
	sound_tree
	random_file tree/noise 200000
	seq 100000 >tree/text
	pack tree >raw
	packed --delta
	stops "the kernel reads no xz with --delta"
	flawed late-delta <raw >image
	stops "the kernel reads no xz with --delta"
	packed --x86=start=16
	stops "whose BCJ filter has a start offset"
	packed --x86 --x86
	stops "at most one filter before LZMA2"
	packed --arm -T2 --block-size=100K
	stops "unpacking stops at xz's --arm filter, which is for another machine than /init is"
	packed --x86 -T2 --block-size=100K
	is_sound image
	printf '\267' | dd of=tree/init bs=1 seek=18 conv=notrunc status=none
	pack tree >raw
	packed --arm64
	equal "$(warnings image)" "Linux 6.1 stops unpacking at xz's --arm64 filter; recompress without it"
	calls newc 100644:a >raw
	packed --sparc
	contains "$(warnings image)" "a kernel for another machine stops unpacking at xz's --sparc filter"
}

@test "lzma may have a size or an end marker, but not both" {
	sound_tree
	flawed sized-lzma <raw >image
	stops "the kernel reads lzma with a size or an end marker, not both; recompress it"
	{ cat raw && printf '\135\0\0\1\0' && head -c 13 /dev/zero; } >image
	stops "the kernel cannot read lzma whose header gives a size of 0"
	lzma -0 <raw >image
	is_sound image
	# A trailer, with a size and no marker.
	{ cat raw && base64 -d <<<XQAABAB8AAAAAAAAAAAYDd0EYjMCO0HlUAboxKDYiVpwTKFdsG124zKMAA==; } >image
	is_sound image
}

@test "checksums draw one warning, and one on a link without data stops the kernel" {
	sound_tree
	ln tree/init tree/alias
	vcpio write -q --crc tree -o image
	vcpio verify image
	equal "$(warnings image | grep -c '070702.*Linux 5.10 panics')" 1
	flawed summed-link <raw >image
	stops "second is a hard link with a checksum but no data, and unpacking stops there"
}

# bats test_tags=long
@test "a bootconfig needs the right size and sum" {
	sound_tree
	flawed bootconfig 32767 <raw >image
	is_sound image
	flawed bootconfig 32768 <raw >image
	stops "its bootconfig is over the kernel's limit of 32767 bytes"
	for wrong in "0 1" "-1 0" "500 0"; do
		# shellcheck disable=SC2086
		gzip <raw | flawed bootconfig 8 $wrong >image
		stops "its bootconfig "
	done
	flawed bootconfig 8 0 1 <raw >image
	stops "its bootconfig has a wrong checksum or size"
	gzip <raw | flawed bootconfig 8 12 >image
	stops "its bootconfig has a wrong checksum or size"
}

@test "the header of a file of 2 GiB draws a warning" {
	calls newc 100644:large | sed 's/^\(.\{54\}\)0/\18/' >image
	contains "$(exits 1 vcpio verify --json image | jq .warnings)" "large is 2 GiB or larger, and Linux 6.1 stops unpacking there"
}

@test "verify and stage both warn of an /init that cannot start" {
	warns() {
		equal "$("${STAGE[@]}" tree -o staged 2>&1)" "vcpio: warning: /init $1"
		equal "$(warnings staged)" "/init $1"
	}
	init() {
		printf %b "$1" >tree/init
		warns "$2"
	}
	sound_tree
	cp tree/init tree/sh
	init '' "is empty"
	init '\xef\xbb\xbf#!/sh\n' "begins with a byte order mark; save it as UTF-8 without one"
	init '\n#!/sh\n' "has something before its #!, which must be the first two bytes"
	init 'echo\n' "is neither an ELF program nor a script; a script must begin with #!"
	init '#!/sh\r\n' "has a #! line that ends in CRLF; convert it with dos2unix"
	init '#!/sh -e\r\n' "has a #! line that ends in CRLF; convert it with dos2unix"
	init '#! \n' "names no interpreter after #!"
	init "#!$(printf '/%.0s' {1..252})sh\n" \
		"names an interpreter that does not end within the 256 bytes that the kernel reads"
	init '#!/init\n' "$(printf 'needs the interpreter /init, which %.0s' {1..5})is the sixth script in a row, and the kernel follows five"
	init '#!/bash\n' "needs the interpreter /bash, which is missing or not executable"
	install /dev/null tree/bash
	warns "needs the interpreter /bash, which is empty"
	head -c 5000 /bin/sh >tree/init
	warns "is an ELF file that is cut short"
	{ head -c 16 tree/sh && printf '\1' && tail -c +18 tree/sh; } >tree/init
	warns "is an ELF file, but not a program"
	cp /bin/sh tree/init
	loader=$(ldd /bin/sh | awk '/ld-/ { print $1 }')
	text_file "tree$loader" '#!/sh'
	chmod +x "tree$loader"
	warns "needs the interpreter $loader, which is not an ELF file for the same machine"
	: >tree/init
	contains "$("${STAGE[@]}" --compress gzip tree -o staged 2>&1)" "/init is empty"
	contains "$("${STAGE[@]}" --dry-run tree -o other 2>&1)" "/init is empty"
	for text in "#!$(printf '/%.0s' {1..251})sh\n" '#!\t/sh -e\n' '#!/sh'; do
		printf %b "$text" >tree/init
		"${STAGE[@]}" --strict tree -o staged
	done
}

@test "stage reads of a raw image only the headers and the start of /init" {
	sound_tree
	random_file tree/large 4000000
	traced -y -e trace=read,pread64 "${STAGE[@]}" tree -o staged
	read=$(awk '/ = [0-9]+$/ && !/tree\/|\.so|<\/proc/ { sum += $NF } END { print sum }' "$LOGS/trace")
	((read > 4096 && read < 400000))
}

@test "an early file needs no folders" {
	sound_tree
	calls newc "100644:$UCODE:code" 0:TRAILER!!! >ucode
	cat ucode raw >image
	is_sound image
	cat ucode ucode raw >image
	equal "$(warnings image)" "$UCODE comes twice, and the kernel loads the first"
	{ cat raw && gzip <ucode; } >image
	fails 1 "image: 1 problem" vcpio verify image
	contains "$(errors image)" "$UCODE is dropped: its folder does not exist"
}

@test "verify compares what the early reader finds" {
	folders=(40755:kernel 40755:kernel/x86 40755:kernel/x86/microcode)
	calls newc "${folders[@]}" "100644:$UCODE:new" 0:TRAILER!!! >new
	calls newc "100644:$UCODE:new" 0:TRAILER!!! >bare
	calls newc "100644:$UCODE:old" 0:TRAILER!!! >old
	calls newc 100644:file 0:TRAILER!!! >rest
	vcpio verify bare new
	vcpio verify new bare
	cat old new >image
	fails 1 "image: 1 problem" vcpio verify image new
	equal "$(errors image new)" "$UCODE differs in content, where the kernel loads it early"
	gzip <new >image
	equal "$(errors image new)" "$UCODE is loaded early from the sources, but not from the archive"
	equal "$(errors new image)" "$UCODE is loaded early from the archive, but not from the sources"
	contains "$(errors rest bare rest)" "$UCODE is missing from the archive"
	cat bare rest >image
	equal "$(errors image rest)" "$UCODE is not in the sources"
}

@test "verify --json gives one object, whatever happens, and the same status" {
	json() {
		local status=0
		IS_JUDGED=1 vcpio verify --json "$@" >said 2>/dev/null || status=$?
		echo "$status $(jq -c "$FILTER" said)"
	}
	sound_tree
	FILTER=.
	equal "$(json raw)" '0 {"errors":[],"warnings":[]}'
	calls newc 40755:. $'100644:no/"\n' 0:TRAILER!!! >image
	equal "$(json image)" '1 {"errors":[{"severity":"error","code":"entry-fault","name":"no/\"\n","message":"no/\"\n is dropped: its folder does not exist at that point"}],"warnings":[{"severity":"warning","code":"no-init","name":"init","message":"there is no executable /init"}]}'
	FILTER='[.errors[] | .name, .message]'
	head -c 50 raw >>image
	equal "$(json image | cut -d, -f3-)" '"","image: at byte 352: cut short inside an entry"]'
	contains "$(json absent)" '1 ["","absent: '
	calls newc 100644:no/X 0:TRAILER!!! | tr X '\377' >image
	contains "$(exits 1 vcpio verify --json image 2>&1)" '"name": "no/\udcff", '
	touch -d @-5 tree/init
	vcpio write -q tree -o image
	FILTER='[.errors, (.warnings[] | .name, (.message | test("was clamped")))]'
	equal "$(json image tree)" '0 [[],"init",true]'
	equal "$(json --strict image tree)" '1 [[],"init",true]'
	equal "$(vcpio verify --json image tree 2>&1 >/dev/null)" ""
}

@test "--strict makes any warning a failure, before anything is replaced" {
	sound_tree
	"${STAGE[@]}" --strict tree -o "$EXT4/initrd"
	cp "$EXT4/initrd" before
	kernels bzimage 6.1.0 >vmlinuz
	touch -d @-5 tree/init
	all=(--strict --backup --kernel vmlinuz --entry "$EXT4/entries" tree -o "$EXT4/initrd")
	fails 1 "initrd: not staged: 1 warning, and --strict allows none" "${STAGE[@]}" "${all[@]}"
	cmp before "$EXT4/initrd"
	"${STAGE[@]}" tree -o "$EXT4/initrd"
	fails 1 "initrd: not staged: 1 warning" "${STAGE[@]}" "${all[@]}"
	equal "$(ls -A "$EXT4")" initrd
	is_sound "$EXT4/initrd"
	fails 1 "initrd: 1 warning, and --strict allows none" vcpio verify --strict "$EXT4/initrd" tree
	touch tree/init
	chmod -x tree/init
	fails 1 "not staged: 1 warning" "${STAGE[@]}" --strict --dry-run tree -o staged
	"${STAGE[@]}" tree -o staged
	fails 1 "staged: 1 warning" vcpio verify --strict staged
	fails 2 "unknown option --strict" vcpio write --strict tree -o out
}

@test "--strict foresees that it may not flush the journal" {
	needs_root
	sound_tree
	chown 65534 "$EXT4"
	fails 1 "not staged: only root can flush its journal" \
		as_user vcpio stage --strict --freeze=always tree -o "$EXT4/initrd"
	equal "$(ls -A "$EXT4")" ""
}

# bats test_tags=long
@test "stage warns exactly when Debian's lsinitramfs cannot list the result" {
	# agrees CURE ARGUMENT...
	agrees() {
		rm -f staged
		said=$("${STAGE[@]}" "${@:2}" -o staged 2>&1)
		if ! lsinitramfs staged >listed 2>&1; then
			contains "$said" "$1"
		elif [[ $* == *overlay ]] && ! grep -qx file listed; then
			equal "${said%% of staged*}" "vcpio: note: lsinitramfs and unmkinitramfs see only the first compressed archive"
		else
			equal "$said" ""
		fi
	}
	cannot="warning: Debian's lsinitramfs cannot list it, since"
	sound_tree
	text_file overlay/file text
	agrees "$cannot" tree
	for name in gzip zstd xz lz4; do
		vcpio write -q --compress $name:1 tree -o base.$name
		agrees "$cannot" base.$name
		agrees "$cannot" --compress $name:1 base.$name overlay
		agrees "$cannot" --compress gzip base.$name overlay
		agrees "$cannot raw data follows $name; " base.$name overlay
		[[ $said ]]
	done
	contains "$said" "decompress that source"
	for name in bzip2 lzop; do
		pack tree | $name >base
		agrees "$cannot" base
		pack overlay | $name | cat base - >with-overlay
		agrees "$cannot" with-overlay
		agrees "$cannot" base overlay
		agrees "$cannot" --compress gzip base overlay
		calls newc 100644:file | $name >open
		agrees "$cannot" open
		head -c 4 /dev/zero >>base
		agrees "$cannot" base
	done
	"${STAGE[@]}" --strict --compress zstd base.zstd overlay -o staged

	agrees "raw data follows zstd; use --compress zstd" base.zstd overlay
	flawed bootconfig 8 <base.gzip >configured
	agrees "$cannot it ends with a bootconfig" configured
	[[ $said ]]
	calls newc 100644:file | gzip >open
	agrees "$cannot" tree open
	equal "$("${STAGE[@]}" --no-compat-tail base.zstd overlay -o staged 2>&1)" ""
	equal "$("${STAGE[@]}" --no-compat-tail tree -o staged 2>&1)" ""
}

# bats test_tags=guest
@test "the kernel stops where verify says that it does, and passes what verify passes" {
	busybox_tree tree
	pack tree >raw
	calls newc 100644:file:some-data 0:TRAILER!!! >small
	{
		calls newc "100644:$UCODE:code" 0:TRAILER!!!
		cat raw
		gzip </dev/null
		flawed gzip-with name <small
		xz --check=crc32 --x86 --lzma2=preset=0 <small
		lzma -0 <small
	} | flawed bootconfig 8 >image
	is_sound image
	console=$(boot image)
	contains "$console" "Hello from vcpio"
	[[ $console != *"unpacking failed"* ]]
	{ cat raw && flawed late-delta <small; } >image
	fails 1 "image: 1 problem" vcpio verify image
	contains "$(boot image)" "Initramfs unpacking failed: Input was encoded with settings"
}

@test "the archive may come through a pipe" {
	sample_tree
	pack tree | gzip | vcpio verify -
	vcpio verify <(vcpio write -q tree -o -) tree
	pack tree >whole
	fails 1 "cut short" vcpio verify - < <(head -c 3000 whole)
	fails 1 "(standard input): is no initramfs" vcpio verify - <<<text
}
