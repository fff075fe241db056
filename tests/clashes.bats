#!/usr/bin/env bats
# No command destroys a file that it reads, and no run in place loses the layer of another.
# shellcheck disable=SC2016

load common

make_world() {
	mkdir -p boot/e other
	text_file tree/etc/motd hello
	kernels bzimage 6.1.0 >vmlinuz
	vcpio write -q tree -o image
}

# The file that a role of writing would destroy.
victim_of() {
	case $1 in
	backup) echo boot/i.old ;;
	interim) echo boot/i.vcpio-interim ;;
	old-kernel) echo boot/i.kernel-0123456789abcdef ;;
	entry) vcpio stage --dry-run --json --freeze=never tree -o boot/i --kernel vmlinuz --entry boot/e 2>/dev/null | jq -r .entry.path ;;
	*) echo boot/victim ;;
	esac
}

# fill ROLE FILE
fill() {
	case $1 in
	list | stdin-list) echo 'pipe /fifo 644 0 0' >"$2" ;;
	image | replaces) cp image "$2" ;;
	uki | stdin-uki) cp "$LOGS/uki" "$2" ;;
	tar) tar -C tree -cf "$2" . ;;
	program) install /bin/true "$2" ;;
	*) head -c 9000 /dev/urandom >"$2" ;;
	esac
}

# reading ROLE NAME FILE: sets READS to the arguments that read FILE by NAME, and ROLE_TEXT.
reading() {
	INPUT=/dev/null
	case $1 in
	folder) READS=("${2%/*}") ROLE_TEXT="a file in a source folder" ;;
	list) READS=("$2") ROLE_TEXT="a list among the sources" ;;
	image) READS=("$2") ROLE_TEXT="an initramfs among the sources" ;;
	uki) READS=("$2") ROLE_TEXT="a UKI among the sources" ;;
	tar) READS=("$2") ROLE_TEXT="a tar among the sources" ;;
	stdin-list) READS=(-) INPUT=$2 ROLE_TEXT="a list among the sources" ;;
	stdin-uki) READS=(-) INPUT=$2 ROLE_TEXT="a UKI among the sources" ;;
	location)
		echo "file /x $2 644 0 0" >names
		READS=(names) ROLE_TEXT="a file that a list names"
		;;
	program) READS=(--program "./$2") ROLE_TEXT="a file that a program or a module needs" ;;
	twin)
		cp "$3" other/
		READS=(other --share-with "${2%/*}") ROLE_TEXT="a file that --share-with has found"
		;;
	kernel) READS=(--kernel "$2" --entry boot/e) ROLE_TEXT="the file of --kernel" ;;
	replaces) READS=(--replaces "$2") ROLE_TEXT="the file of --replaces" ;;
	esac
}

into_stream() {
	command vcpio "$@" 1<>boot/victim
}

# writing ROLE: sets WRITES to the command, and KIND_TEXT.
writing() {
	local stage=(vcpio stage --freeze=never tree) entry=(-o boot/i --kernel vmlinuz --entry boot/e)
	case $1 in
	output) WRITES=(vcpio write tree -o boot/victim) KIND_TEXT="the output" ;;
	staged) WRITES=("${stage[@]}" -o boot/victim) KIND_TEXT="the output" ;;
	stream) WRITES=(into_stream write tree -o -) KIND_TEXT="the output" ;;
	depfile) WRITES=("${stage[@]}" -o out --depfile boot/victim) KIND_TEXT="the depfile" ;;
	backup) WRITES=("${stage[@]}" -o boot/i --backup) KIND_TEXT="the backup" ;;
	interim) WRITES=("${stage[@]}" "${entry[@]}") KIND_TEXT="the image's temporary name" ;;
	old-kernel) WRITES=("${stage[@]}" "${entry[@]}") KIND_TEXT="an old kernel that would be removed" ;;
	entry) WRITES=("${stage[@]}" "${entry[@]}") KIND_TEXT="the loader entry" ;;
	extracted) WRITES=(vcpio extract over -C boot) KIND_TEXT="a file that would be extracted" ;;
	esac
}

# Pairs that are allowed, or that cannot be: a file that is open for writing is no twin, say.
is_no_clash() {
	case $1,$2 in
	image,output | image,staged | replaces,staged | image,backup | replaces,backup) ;;
	kernel,output | kernel,stream | kernel,extracted | replaces,output | replaces,stream | replaces,extracted) ;;
	twin,extracted | twin,entry | twin,stream | kernel,old-kernel) ;;
	*) return 1 ;;
	esac
}

everything() {
	find . -type f -print0 | sort -z | xargs -0 md5sum
	find . | sort
}

# clashes WRITTEN: with each role that is read, by each spelling.
clashes() {
	local role victim name before
	needs_root
	make_world
	uki "$LOGS/uki" .initrd=image
	text_file over/victim new
	victim=$(victim_of "$1")
	ln -s boot linked
	mkdir links
	ln -s "../$victim" links/link
	writing "$1"
	for role in folder list image uki tar stdin-list stdin-uki location program twin kernel replaces; do
		! is_no_clash $role "$1" || continue
		rm -f "$victim"
		fill $role "$victim"
		for name in "$victim" "linked/${victim#boot/}" "other/..//./$victim" links/link; do
			[[ $name != links/link || $role != @(folder|twin) ]] || continue
			reading $role "$name" "$victim"
			before=$(everything)
			echo "$role as $name"
			fails 1 ": is both $ROLE_TEXT and $KIND_TEXT; " "${WRITES[@]}" "${READS[@]}" <"$INPUT"
			equal "$(everything)" "$before"
		done
	done
}

# bats test_tags=long
@test "the output of write is nothing that is read" { clashes output; }
# bats test_tags=long
@test "the output of stage is nothing that is read" { clashes staged; }
# bats test_tags=long
@test "standard output is nothing that is read" { clashes stream; }
# bats test_tags=long
@test "the depfile is nothing that is read" { clashes depfile; }
# bats test_tags=long
@test "the backup is nothing that is read" { clashes backup; }
# bats test_tags=long
@test "the interim image is nothing that is read" { clashes interim; }
# bats test_tags=long
@test "a kernel that is removed is nothing that is read" { clashes old-kernel; }
# bats test_tags=long
@test "the loader entry is nothing that is read" { clashes entry; }
# bats test_tags=long
@test "an extracted file is nothing that is read" { clashes extracted; }

@test "a written file is known through a symlink, a hard link and a descriptor" {
	make_world
	echo 'pipe /fifo 644 0 0' | tee list >original
	ln -s list soft
	ln list hard
	for name in soft hard ./other/../list; do
		fails 1 "a list among the sources and the output" vcpio write tree list -o $name
		fails 1 "a list among the sources and the depfile" vcpio write tree list -o out --depfile $name
	done
	exec 7<list
	fails 1 "a list among the sources and the output" vcpio write tree list -o "/proc/$BASHPID/fd/7"
	cmp list original
	[[ ! -e out ]]
}

@test "no two of a stage's files are one" {
	make_world
	cp image out
	ln -s out soft
	for depfile in ./out soft; do
		fails 1 "is both the output and the depfile" vcpio stage tree -o out --depfile $depfile --max-size 1
	done
	fails 1 "is both the output and the depfile" vcpio write tree -o new --depfile ./new
	fails 1 "is both the backup and the depfile" vcpio stage tree -o out --backup --depfile out.old
	entry=(--freeze=never -o boot/i --kernel vmlinuz --entry boot/e)
	fails 1 "is both the depfile and the installed kernel" vcpio stage tree "${entry[@]}" --depfile boot/vmlinuz
	fails 1 "is both the depfile and the loader entry" vcpio stage tree "${entry[@]}" --depfile "$(victim_of entry)"
	fails 1 "is both the output and the folder of --entry" vcpio stage tree "${entry[@]}" --entry boot/i
	cmp image out
	equal "$(find boot new -type f 2>/dev/null || true)" ""
}

@test "a copy of a mounted archive replaces none of that mount's sources but its base" {
	make_world
	echo "file /kernel vmlinuz 644 0 0" >list
	tar -C tree -czf tar.gz .
	mounted image tar.gz tree list
	before=$(md5sum tree/etc/motd list vmlinuz tar.gz)
	for case in "tree/etc/motd:a file in a source folder" "list:a list among" "vmlinuz:a file that a list names" "tar.gz:a tar among"; do
		fails 1 "is both ${case#*:}" vcpio cp "$A" "${case%%:*}"
		fails 1 "is both ${case#*:}" vcpio write "$A" other -o "${case%%:*}"
	done
	fails 1 "and a file that would be extracted" vcpio extract "$A" -C tree
	equal "$(md5sum tree/etc/motd list vmlinuz tar.gz)" "$before"
	vcpio cp -q "$A" image
	vcpio cat image kernel | cmp - vmlinuz
}

@test "the drop-ins replace neither their list nor a file that it names" {
	echo data >data
	echo "file /x data 644 0 0" >list
	fails 1 "is both a list among the sources and the output" vcpio gen_init_cpio -o list list
	fails 1 "is both a file that a list names and the output" vcpio gen_init_cpio -o data list
	fails 1 "is both a file that a list names and the output" vcpio dracut-cpio --truncate-existing data <<<data
	equal "$(cat data list)" $'data\nfile /x data 644 0 0'
}

@test "an earlier archive, depfile or empty file inside a source folder is replaced, and left out" {
	make_world
	: >tree/out
	for option in --force --compress=gzip --force; do
		vcpio write -q $option tree -o tree/out --depfile tree/rule
		equal "$(names_in tree/out)" $'etc\netc/motd'
	done
	printf 'all:\n\ttrue\n' >tree/Makefile
	fails 1 "a file in a source folder and the depfile" vcpio write tree -o out --depfile tree/Makefile
	head -c 8192 /dev/zero >tree/zeros
	fails 1 "a file in a source folder and the output" vcpio write tree -o tree/zeros
	vcpio write -q tree --exclude zeros -o tree/zeros
}

@test "an initramfs is replaced by an archive that is made from it, through standard input too" {
	make_world
	text_file other/added new
	# shellcheck disable=SC2094
	vcpio write -q - other -o image <image
	equal "$(vcpio cat image etc/motd) $(vcpio cat image added)" "hello new"
}

@test "a depfile is written only on success, and is no more readable than the archive" {
	make_world
	fails 1 "over the --max-size" vcpio stage tree -o out --depfile rule --max-size 1
	[[ ! -e rule ]]
	fails 1 "absent/rule: " vcpio write tree -o out --depfile absent/rule
	[[ ! -e out ]]
	vcpio write -q tree -o out --depfile rule
	equal "$(stat -c %a rule)" 644
	cp rule first
	text_file tree/secret x
	fails 1 "over the --max-size" vcpio stage tree -o out --depfile rule --max-size 1
	cmp rule first
	chmod 600 tree/secret
	vcpio write -q tree -o out --depfile rule
	equal "$(stat -c %a out rule)" $'600\n600'
	mkdir -m 700 closed
	vcpio write -q image -o closed/out --depfile open
	equal "$(stat -c %a open)" 600
}

@test "an archive that is killed before its depfile is older than its sources" {
	make_world
	exits 137 traced -e trace=linkat -e inject=linkat:signal=KILL:when=2 vcpio write -q tree -o out --depfile rule
	[[ -s out && ! -e rule && out -ot tree/etc/motd ]]
}

# bats test_tags=race
@test "every run in place that succeeds has its layer in the result" {
	make_world
	ln -s image alias
	for run in {1..16}; do
		text_file "layer$run/file$run" "$run"
	done
	for command in "stage --freeze=never --no-compat-tail" write "write --flatten"; do
		vcpio write -q tree -o image
		pids=()
		for run in {1..16}; do
			source=image
			((run % 2)) || source="alias"
			# shellcheck disable=SC2086
			vcpio $command -q --no-sync $source "layer$run" -o image 2>/dev/null &
			pids+=($!)
		done
		for pid in "${pids[@]}"; do wait "$pid"; done
		equal "$(names_anywhere_in image | grep -c '^file')" 16
	done
	nothing_left_in .
}

names_anywhere_in() {
	grep -aoE 'file[0-9]+' "$1" | sort -u
}

# held_up CALLS COMMAND...: in the background, and stopped for a second before the first of CALLS.
held_up() {
	traced -e trace="$1" -e inject="$1":delay_enter=1s:when=1 "${@:2}" <&0 &
	eventually grep -qs '(' "$LOGS/trace"
}

# bats test_tags=long
@test "two runs of dracut-cpio that append to a new file both count" {
	touch file1 file2
	held_up linkat vcpio dracut-cpio out <<<file1
	vcpio dracut-cpio out <<<file2
	wait $!
	equal "$(names_anywhere_in out | xargs)" "file1 file2"
}

# bats test_tags=long
@test "a run in place does not undo a plain save to its output" {
	make_world
	touch other/file1 tree/file2
	for command in write "stage --freeze=never"; do
		rm -f "$LOGS/trace"
		pack boot >image
		held_up linkat vcpio write -q image other -o image
		# shellcheck disable=SC2086
		vcpio $command -q tree -o image 2>/dev/null
		wait $!
		equal "$(names_anywhere_in image)" file2
	done
	nothing_left_in .
}

@test "a plain save goes on where the turn cannot be taken, or is a stranger's" {
	needs_root
	make_world
	mkdir boot/.vcpio-tmp-turn
	vcpio write -q tree -o boot/out
	chmod 1777 other
	as_user touch other/.vcpio-tmp-turn
	flock -o other/.vcpio-tmp-turn timeout 10 vcpio write -q tree -o other/out
	cmp boot/out other/out
}

# shellcheck disable=SC2094
@test "an image on a descriptor does not replace the one that has taken its name" {
	make_world
	touch other/file1
	for source in - /dev/stdin; do
		for replace in "vcpio write -q image other -o image" "mv newer image"; do
			vcpio write -q tree -o image
			vcpio write -q tree other -o newer
			{
				$replace
				fails 1 "has been replaced since it was opened" vcpio write $source tree -o image
			} <image
			equal "$(names_anywhere_in image)" file1
		done
	done
	{ rm image && vcpio write -q - tree -o image; } <image
}

@test "a command that prints does not print over what it reads" {
	make_world
	cp image boot/victim
	for command in "cat boot/victim etc/motd" "list boot/victim" "list tree boot" "explain boot/victim" \
		"verify boot/victim" "verify image boot/victim"; do
		# shellcheck disable=SC2086
		fails 1 "standard output: is both " into_stream $command
	done
	fails 2 "is both an initramfs among the sources and the output" into_stream diff tree boot/victim
	cmp image boot/victim
	vcpio list tree >tree/log
	vcpio list tree >>tree/log
}

# bats test_tags=long
@test "the sources of a mounted archive that a list names count as read" {
	make_world
	mounted tree
	echo "file /x $A 644 0 0" >list
	fails 1 "is both a file in a source folder and the output" vcpio write list -o tree/etc/motd
	equal "$(cat tree/etc/motd)" hello
	vcpio write -q list -o image
}

@test "stage --backup goes back to the backup, and keeps the image that it replaces" {
	make_world
	touch other/file1 boot/file2
	cp image image.old
	vcpio write -q boot -o image
	vcpio stage -q --freeze=never --backup --replaces image.old image.old other -o image 2>/dev/null
	equal "$(vcpio cat image etc/motd) $(names_anywhere_in image) $(names_anywhere_in image.old)" "hello file1 file2"
}
