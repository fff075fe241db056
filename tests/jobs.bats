#!/usr/bin/env bats
# What every job has in common: one tree, one report, and no option that is ignored.
# shellcheck disable=SC2016

load common

# outcome STATUS ARGUMENT...: the outcome and the codes, from exactly one object.
outcome() {
	exits "$1" vcpio "${@:2}" --json 2>/dev/null |
		jq -rs 'if length == 1 then .[0] | [.outcome, .diagnostics[].code] | join(" ") else "\(length) objects" end'
}

@test "--json prints one object with the outcome and the diagnostics, whatever happens" {
	text_file tree/etc/motd hello
	equal "$(outcome 0 write tree -o out)" saved
	equal "$(outcome 0 write tree --exclude absent -o out)" "unchanged idle-exclude"
	equal "$(outcome 0 cp out copy)" saved
	equal "$(outcome 0 stage tree --freeze=never -o staged)" "saved no-init"
	equal "$(outcome 1 stage tree --freeze=never --strict -o staged)" "refused no-init strict"
	equal "$(outcome 1 stage tree --max-size 1 -o staged)" "refused too-large"
	equal "$(outcome 1 write absent -o out)" "refused not-found"
	equal "$(outcome 1 cp absent copy)" "refused not-found"
	equal "$(outcome 1 write tree -o tree/etc/motd)" "refused clash"
	equal "$(outcome 2 write tree)" "refused usage"
	equal "$(outcome 2 write tree --bogus -o out)" "refused usage"
	equal "$(exits 1 vcpio write --json $'a"\n' -o out 2>/dev/null | jq -r '.diagnostics[0] | .severity, .message')" \
		$'error\n'"$PWD"$'/a"\n: No such file or directory'
}

@test "an image that has its name, but whose flush has failed, is saved-not-flushed" {
	text_file tree/etc/motd hello
	report=$(exits 1 traced -e trace=syncfs -e inject=syncfs:error=EIO \
		vcpio stage --json --freeze=never tree -o out --depfile rule 2>/dev/null)
	equal "$(jq -r '"\(.outcome) \(.diagnostics[-1].code) \(.size)"' <<<"$report")" "saved-not-flushed not-flushed $(stat -c %s out)"
	[[ ! -e rule ]]
}

# bats test_tags=long
@test "the manual lists every code, and no other" {
	sources=$(cat "$TOP"/src/*/*.[ch] "$TOP"/src/*/*/*.[ch])
	sed -n '/^## Diagnostics/,/^## [^D]/s/^| \(`[^|]*\)|.*/\1/p' "$TOP/docs/formats.md" | grep -oE '[a-z][a-z-]+' | sort -u >listed
	while read -r code; do contains "$sources" "\"$code\""; done <listed
	tr -d '\n\t' <<<"$sources" | grep -oE '(diagnose(_[a-z]+)?|error_coded|output_object|refuse)\([^";]*"[a-z-]+",|#define CODE_[A-Z_]+ "[a-z-]+"' |
		grep -v 'CODE_[A-Z_]*,' | grep -oE '"[a-z-]+"' | tr -d '"' | sort -u >used
	(($(wc -l <used) > 40))
	equal "$(comm -13 listed used)" ""
}

@test "the report and explain name a file that makes the archive private" {
	needs_root
	text_file tree/etc/key secret
	equal "$(vcpio write --json tree -o out | jq .private_file)" null
	equal "$(vcpio explain --json tree | jq .private_file)" null
	for private in tree/etc/key tree/etc tree; do
		chmod go= $private
		rm out
		equal "$(vcpio write --json tree -o out | jq -r .private_file)" "$PWD/$private"
		contains "$(vcpio write tree -o out 2>&1)" "private, because not everyone may read $PWD/$private"
		equal "$(vcpio explain --json tree | jq -r .private_file)" "$PWD/$private"
		contains "$(vcpio explain tree)" "private, because not everyone may read $PWD/$private"
		chmod go=u-w $private
	done
	equal "$(vcpio write --json tree -o out | jq -r .private_file)" out
	equal "$(vcpio cp --json out copy | jq -r .private_file)" out
	equal "$(vcpio write --json - -o piped < <(cat out) | jq -r .private_file)" "(standard input)"
	equal "$(vcpio write --json --mode 644 out -o open | jq .private_file)" null
}

@test "a folder named with a final slash leaves a symlink alone, in every command" {
	calls newc 40755:. 40755:usr 40755:usr/lib 120777:lib:usr/lib 40755:lib/ 100644:lib/x:data 0:TRAILER!!! >image
	mkdir twins
	contains "$(vcpio verify image 2>&1)" "unpacks it whole"
	for option in --flatten --share-with=twins; do
		vcpio write -q $option image -o flat 2>/dev/null
		equal "$(bsdtar -tvf flat lib | grep -o 'lib -> .*')" "lib -> usr/lib"
		equal "$(bsdtar -xOf flat usr/lib/x)" data
		vcpio verify flat image >/dev/null 2>&1
	done
}

@test "verify, diff and staging in place all see hard links that are grouped differently" {
	calls newc 40755:. 100644:a::9:2 100644:b:x:9:2 100644:c::8:2 100644:d:x:8:2 0:TRAILER!!! >one
	calls newc 40755:. 100644:a::9:2 100644:d:x:9:2 100644:b::8:2 100644:c:x:8:2 0:TRAILER!!! >other
	contains "$(exits 1 vcpio diff one other)" "first_name a -> b"
	contains "$(exits 1 vcpio verify one other 2>&1)" "b differs in the names that it is a hard link to"
	vcpio stage -q --freeze=never one other -o one 2>/dev/null
	vcpio extract one -C unpacked
	[[ unpacked/a -ef unpacked/d && unpacked/b -ef unpacked/c && ! unpacked/a -ef unpacked/b ]]
}

@test "neither verify nor diff minds the mode of a symlink, which the kernel ignores" {
	calls newc 40755:. 120777:link:x 0:TRAILER!!! >one
	calls newc 40755:. 120644:link:x 0:TRAILER!!! >other
	vcpio diff --times one other
	contains "$(vcpio verify one other 2>&1)" "matches the sources"
}

@test "boot scripts are judged alike, raw or compressed, if /init and ORDER are symlinks" {
	busybox_tree tree
	mv tree/init tree/real
	printf '#!/bin/sh\nrun_scripts /scripts/init-top\n' >tree/real
	ln -s real tree/init
	text_file tree/scripts/init-top/lost '#!/bin/sh'
	chmod +x tree/scripts/init-top/lost
	text_file tree/etc/order /scripts/init-top/other
	ln -s /etc/order tree/scripts/init-top/ORDER
	for option in --align=0 --compress=gzip; do
		contains "$(vcpio stage -q --freeze=never $option tree -o out 2>&1)" "lost is not in its folder's ORDER"
		contains "$(vcpio verify out 2>&1)" "lost is not in its folder's ORDER"
	done
}

@test "list and explain heed the options for sources when they are given one image" {
	text_file tree/etc/motd hello
	random_file tree/large 9000
	pack tree | gzip >image
	equal "$(vcpio list --exclude etc image)" $'.\nlarge'
	equal "$(field large '"\(.uid) \(.mtime)"' --owner 5:6 --mtime 7 image)" "5 7"
	equal "$(field large '.offset % 8192' --align 8192 image)" 0
	equal "$(vcpio explain --json --exclude large image | jq .unpacked_bytes)" 6
	for option in --sysroot=tree --kver=6.1 --kmoddir=tree --list-dir=tree --one-file-system; do
		fails 2 "${option%=*} has no effect on an image alone" vcpio list $option image
	done
}

@test "an option that could have no effect is refused" {
	text_file tree/etc/motd hello
	pack tree >image
	for option in --owner=5:6 --mtime=7 --no-hardlinks; do
		fails 1 "${option%=*} would change nothing" vcpio write $option image -o out
		fails 2 "${option%=*} is about sources" vcpio verify $option image
	done
	for option in --exclude=etc --flatten --align=0 --share-with=tree --kver=6.1; do
		fails 2 "${option%=*} is about sources" vcpio verify $option image
	done
	fails 2 "--sparse=auto cannot go with --compress" vcpio write --sparse=auto --compress gzip tree -o out
	fails 2 "--mode needs a file" vcpio write --mode 600 tree -o /dev/null
	[[ ! -e out ]]
	vcpio write -q --mode 600 tree -o - >out
	equal "$(stat -c %a out)" 600
}

@test "--replaces fails if the file that it names cannot be read" {
	text_file tree/etc/motd hello
	mkdir folder
	fails 1 "--replaces: folder: is not a regular file" vcpio stage --freeze=never --replaces folder tree -o out
}

@test "many patterns with two classes each take linear time, and a class ends where fnmatch ends it" {
	printf 'pipe /f%s.c 644 0 0\n' {10000..39999} >list
	equal "$(ulimit -t 5 && vcpio list list --exclude='[fF]'{10001..39999}'.[ch]' | xargs)" f10000.c
	printf 'pipe /%s 644 0 0\n' a1z b2z c3z d4z e5z '[f]6z' g7z kept >list
	equal "$(vcpio list list --exclude={'[]a]1[z]','[!]x]2[z]','[[:alpha:]x]3[z]','[\]d]4[z]','[e][56][z]','\[f]6[z]','[[=g=]x]7z'} \
		--exclude=idle{1..9} 2>/dev/null | xargs)" kept
}

@test "the report says so if the archive is private only because the earlier file was" {
	text_file tree/etc/motd hello
	install -m 600 /dev/null out
	for source in tree out; do
		contains "$(vcpio write $source -o out 2>&1)" "the earlier file's mode was kept; --mode changes it"
	done
}

@test "stage and restage refuse an image from which flattening drops entries" {
	text_file tree/etc/motd hello
	calls newc 40755:. 100644:absent/init:x 0:TRAILER!!! >broken
	pack tree | tee live >original
	fails 1 "would not unpack broken whole" vcpio stage --freeze=never --flatten broken -o live
	equal "$(outcome 1 restage --freeze=never --overlay tree broken -o live)" "refused entry-fault not-whole"
	cmp live original
}

@test "the kernel and the entry that stage has installed in a source folder stay out of the archive" {
	text_file tree/etc/motd hello
	kernels bzimage 6.1.0 >vmlinuz
	mkdir tree/entries
	for _ in 1 2; do
		vcpio stage -q --freeze=never tree -o tree/initrd --kernel vmlinuz --entry tree/entries 2>/dev/null
		equal "$(vcpio list tree/initrd | xargs)" "entries etc etc/motd"
	done
	vcpio stage -q --freeze=never tree -o tree/initrd --kernel tree/vmlinuz --entry tree/entries 2>/dev/null
	vcpio cat tree/initrd vmlinuz | cmp - vmlinuz
}

@test "--entry in a plain chroot says what to mount" {
	needs_root
	text_file jail/tree/etc/motd hello
	kernels bzimage 6.1.0 >jail/vmlinuz
	vcpio extract --program "$SCRATCH/real/vcpio" -C jail
	mkdir -p jail/boot
	ASAN_OPTIONS=detect_leaks=0 fails 1 "in a chroot, mount /proc and bind-mount the boot folder" \
		chroot jail "$SCRATCH/real/vcpio" stage --freeze=never tree -o boot/i --kernel vmlinuz --entry boot/e
}

@test "an option about what is not among the sources is warned of, but stage takes it from the hooks" {
	text_file tree/etc/motd hello
	pack tree >image
	for command in "write -q tree -o out" "list tree" "cat tree etc/motd" "extract tree -C into" \
		"diff image tree" "verify image tree"; do
		for option in --sysroot=tree --kver=6.1 --kmoddir=tree --list-dir=tree; do
			# shellcheck disable=SC2086
			contains "$(vcpio $command $option 2>&1)" "warning: ${option%=*} has no effect"
		done
	done
	equal "$(outcome 0 write --one-file-system image -o one)" "saved unused-option"
	echo "file /x etc/motd 644 0 0" >list
	equal "$(outcome 0 write --one-file-system --list-dir tree tree list -o two)" saved
	equal "$(outcome 0 stage --freeze=never --kver 6.1 tree -o three)" "saved no-init"
}

@test "diff and verify agree on the microcode that is loaded early" {
	for version in 1 2; do
		text_file "tree$version/$UCODE" $version
		vcpio write -q --mtime 1 tree$version -o v$version
	done
	cat v1 v2 >v12
	cat v2 v2 >v22
	gzip <v2 >v2.gz
	cp v2.gz late && truncate -s 4096 late && cat v2 >>late
	contains "$(exits 1 vcpio diff --times v12 v2)" "changed $UCODE: content "
	equal "$(exits 1 vcpio diff --json v2 v2.gz | jq -c '.[] | [.name, .change, .new]')" "[\"$UCODE\",\"removed\",null]"
	for image in v12 v2.gz late; do
		fails 1 "$UCODE differs only in what the kernel loads early" vcpio diff $image v2
		contains "$(exits 1 vcpio verify $image v2 2>&1)" "$UCODE "
	done
	vcpio diff v22 v2
	vcpio diff v2 tree2
}

@test "diff leaves an archive out of the folder that it lies in, as verify does" {
	text_file tree/etc/motd hello
	vcpio write -q tree -o tree/out
	vcpio diff tree/out tree
	vcpio diff tree tree/out
	echo "dir /etc 755 0 0" >tree/list
	contains "$(exits 1 vcpio diff tree/list tree)" "added   list: file"
}

@test "restage fails on a mistake, with or without an obstacle" {
	random_file tree/large 9000
	pack tree >image
	head -c 5000 image >short
	tar -cf tar tree
	for share in "" --share "--share --obstacle=why" "--share --reflink=never"; do
		read -ra restage <<<"restage --freeze=never $share"
		fails 1 "absent: No such file" vcpio "${restage[@]}" absent -o out
		contains "$(outcome 1 "${restage[@]}" short -o out)" damaged
		contains "$(outcome 1 "${restage[@]}" tar -o tar)" clash
		fails 2 "--kernel and --entry go together" vcpio "${restage[@]}" --kernel image image -o out
	done
	equal "$(outcome 2 restage --bogus)" "refused usage"
	for option in --share-with=/ --if-smaller --reflink=always --align=0 --obstacle=why; do
		fails 2 "need --share" vcpio restage --overlay tree $option image -o out
	done
	fails 2 "can be read only once" vcpio restage --overlay tree - -o out <image
	[[ ! -e out ]]
}

@test "restage says what it has done or why not, and packs if an option asks for that" {
	text_file tree/init hello
	pack tree >image
	restage=(restage --freeze=never image -o out)
	fails 3 "out: stays as it is" vcpio "${restage[@]}"
	equal "$(exits 3 vcpio "${restage[@]}" -q --share --obstacle why 2>&1)" ""
	equal "$(outcome 3 "${restage[@]}" --share --obstacle why)" "refused not-shared"
	equal "$(outcome 3 "${restage[@]}" --share --compress xz)" "refused saves-no-space"
	contains "$(vcpio "${restage[@]}" --dry-run --overlay tree 2>&1)" "out: would get the overlays"
	[[ ! -e out ]]
	contains "$(vcpio "${restage[@]}" --compress xz 2>&1)" "out: is packed"
	xz -t <out
	vcpio "${restage[@]}" --exclude init 2>/dev/null
	equal "$(vcpio list out)" .
}
