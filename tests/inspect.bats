#!/usr/bin/env bats
# list, explain and verify.

load common

@test "list agrees with bsdtar on other writers' images" {
	sample_tree
	names() { (cd tree && find . | sort); }
	names | (cd tree && cpio -o -H newc --quiet) >gnu
	names | (cd tree && cpio -o -H crc --quiet) | zstd >summed
	names | (cd tree && busybox cpio -o -H newc) | gzip >busy
	names | (cd tree && bsdcpio -o --format newc --quiet) | xz >bsd
	for image in gnu summed busy bsd; do
		diff <(vcpio list $image) <(bsdtar -tf $image)
	done
	cat gnu summed busy >joined
	diff <(vcpio list joined) <(for image in gnu summed busy; do bsdtar -tf $image; done)
}

@test "list -l gives offsets at which the data is, and marks fillers" {
	sample_tree
	chmod 4755 tree/bin/tool
	vcpio write --align 64K tree -o out
	diff <(vcpio list -l --align 64K tree) <(vcpio list -l out)
	diff <(vcpio list -l out | awk '{ print $1, $7 }') <(bsdtar -tvf out | awk '{ print $1, $9 }')
	read -r _ _ _ _ size offset _ < <(vcpio list -l out | grep data/70001)
	cmp -n "$size" -i "$offset:0" out tree/data/70001
	contains "$(vcpio list -l out)" " . (padding)"
	equal "$(vcpio list out)" "$(find tree -mindepth 1 -printf '%P\n' | sort)"
	fails 1 "standard output: cannot write" sh -c 'vcpio list out >/dev/full'
}

# bats test_tags=shares
@test "explain adds up, and foretells what write shares" {
	needs_root
	sample_tree
	sparse_file tree/data/sparse
	vcpio explain --json tree >explained
	vcpio write --json tree -o out >written
	equal "$(jq -c '[.size, .entries, .shared_bytes, .not_shared]' explained)" \
		"$(jq -c '[.size, .entries, .shared_bytes, .not_shared]' written)"
	equal "$(jq .data_bytes explained)" "$(find tree ! -type d ! -name alias -printf '%s\n' | jq -s add)"
	equal "$(jq -r '.largest_files[0].name, .largest_folders[0].name' explained | xargs)" "data/sparse data"
	contains "$(vcpio explain tree)" "2.0 MiB  ####################  data/sparse"
	cp -a tree "$EXT4"
	contains "$(vcpio explain "$EXT4/tree")" "the filesystem cannot share blocks"
}

@test "verify reports what the kernel would drop or clobber" {
	finds() {
		calls newc "${@:2}" 0:TRAILER!!! >image
		fails 1 "image: 1 problem" vcpio verify image
		contains "$(exits 1 vcpio verify image)" "$1"
	}
	finds "a/b is dropped: its folder does not exist" 100644:a/b 40755:a
	finds "the entry at byte 0 is dropped: its name is empty or too long" 100644:a:x:1:1:4097
	finds "a is dropped: a folder of that name is not empty" 40755:a 100644:a/b 100644:a
	finds "lib is a folder that destroys a symlink" 40755:usr 120777:lib:usr 40755:lib
	finds "a overwrites a hard-linked file" 100644:a::7:2 100644:b:x:7:2 0:TRAILER!!! 100644:a:y
	finds "a is dropped: only a file or a symlink may have data" 40755:a:data
	finds "a is dropped: its target is empty" 120777:a
	calls newc 100644:a:old 100644:a:new 40755:d 40755:d::1:2:4096 0:TRAILER!!! >image
	contains "$(vcpio verify image)" "the kernel unpacks it whole"
	xz --check=crc64 image
	contains "$(exits 1 vcpio verify image.xz)" "the kernel reads xz only with --check=crc32"
	text_file tree/file content
	vcpio write --crc tree -o - | sed s/content/CONTENT/ >image
	contains "$(exits 1 vcpio verify image)" "file has a wrong checksum"
}

@test "verify names each entry that differs from the sources" {
	sample_tree
	vcpio write --mtime 0 --align 64K tree -o out
	vcpio verify --mtime 0 out tree
	echo HELLO >tree/etc/motd
	chmod 600 tree/data/1
	ln -sfn other tree/init
	rm tree/bin/alias
	touch tree/new
	fails 1 "out: 6 problems" vcpio verify --mtime 0 out tree
	equal "$(exits 1 vcpio verify --mtime 0 out tree | sort)" "\
bin/alias is not in the sources
bin/tool differs in number of hard links
data/1 differs in mode
etc/motd differs in content
init differs in target
new is missing from the archive"
}

@test "verify warns of an /init that cannot run, and of capabilities" {
	needs_root
	warnings() { vcpio write -q tree -o out && { vcpio verify out tree >/dev/null; } 2>&1; }
	text_file tree/init '#!/bin/sh'
	contains "$(warnings)" "there is no executable /init"
	chmod +x tree/init
	contains "$(warnings)" "/init needs the interpreter /bin/sh"
	install -D /bin/dash tree/bin/sh
	loader=$(ldd /bin/dash | awk '/ld-/ { print $1 }')
	contains "$(warnings)" "/bin/sh, which needs the interpreter $loader"
	install -D "$loader" "tree$loader"
	contains "$(warnings)" "/bin/sh, which needs libc.so.6"
	install -D -t tree/usr/lib /usr/lib/*-gnu/libc.so.6
	equal "$(warnings)" ""
	setcap cap_net_raw+p tree/bin/sh
	contains "$(warnings)" "bin/sh loses its file capabilities"
}

@test "explain sums folders, and keeps no name twice however deep they lie" {
	calls newc 100644:a/b/one:123456 100644:a/c/two:1234 100644:a/three:12 100644:./d/e/f:123 \
		100644:/g//h:12345 100644:top:1 0:TRAILER!!! >image
	folders() { vcpio explain --json image | jq -r '.largest_folders[] | "\(.name)=\(.bytes)"' | xargs; }
	equal "$(folders)" "a=12 a/b=6 /g/=5 a/c=4 d/e=3"
	deep=$(printf '/d%.0s' {1..2000})
	members=()
	for top in {100..179}; do members+=("100644:$top$deep/file:x"); done
	calls newc "${members[@]}" "100644:179$deep/more:x" 0:TRAILER!!! >image
	equal "$(folders | sed "s|$deep||g")" "179=2 100=1 101=1 102=1 103=1 104=1 105=1 106=1 107=1 108=1"
}
