#!/usr/bin/env bats
# mount --each: the common half that all hosts share, and each host's own.

load common
load examples

fleet() {
	sample_tree common
	random_file common/large 3000000
	mkdir -p common/{root,dev,kernel}
	for host in a b; do text_file hosts/$host/etc/hostname $host; done
}

# is_right HOST SOURCE...: its halves are the whole, which unpacks as the archive of write does.
is_right() {
	vcpio write -q "${@:2}" "hosts/$1" -o expected
	cat "mnt/$1"/{common,host}.cpio | cmp - "mnt/$1/initramfs.cpio"
	stacks same expected "mnt/$1/initramfs.cpio"
}

inodes_of() {
	stat -c %i "$@" | sort -u | wc -l
}

# bats test_tags=race,long
@test "all hosts have one common.cpio, and other readers see both halves as one archive" {
	fleet
	text_file hosts/a/bin/tool mine
	for compress in "" --compress={zstd,gzip}; do
		mounted ${compress:+"$compress"} --each hosts common
		for host in a b; do is_right $host common; done
		equal "$(inodes_of mnt/*/common.cpio) $(inodes_of mnt/*/*.cpio)" "1 5"
		(($(stat -c %s mnt/a/host.cpio) < 2000))
		rm -rf unpacked && mkdir unpacked
		bsdtar -xf mnt/a/initramfs.cpio -C unpacked
		equal "$(cat unpacked/{etc/hostname,etc/motd,bin/tool} | xargs)" "a hello mine"
		cmp common/bin/alias unpacked/bin/alias
		equal "$(bsdtar -tvf mnt/a/host.cpio bin/tool | cut -c1 | xargs)" "s -" # 3cpio hangs at a FIFO
		zstd -dcf mnt/a/initramfs.cpio | cpio -t --quiet | grep -x etc/hostname
		[[ -z $compress ]] || lsinitramfs mnt/a/initramfs.cpio | grep -x etc/hostname
		vcpio verify mnt/a/common.cpio common 2>/dev/null
		stop
	done
}

# bats test_tags=long
@test "a host that removes a name or has early files gets all in host.cpio, and is right" {
	fleet
	text_file common/etc/secret swordfish
	mkdir -p whiteout/etc
	touch whiteout/etc/.wh.secret
	tar -C whiteout -cf hosts/removes .
	text_file "hosts/early/$UCODE" microcode
	text_file hosts/replaces/data file
	mounted --each hosts common
	for host in removes early replaces; do
		is_right $host common 2>/dev/null
		cmp expected mnt/$host/host.cpio
		equal "$(names_in mnt/$host/initramfs.cpio)" "$(names_in expected)"
		contains "$(jq -r '.diagnostics[].code' mnt/$host/status.json)" not-shared
	done
	fails 1 "" grep swordfish mnt/removes/initramfs.cpio
	cp mnt/early/common.cpio first
	rm -r hosts/early/kernel
	cat first mnt/early/host.cpio >both
	equal "$(bsdtar -xOf both etc/secret)" swordfish
	eventually test mnt/a/common.cpio -ef mnt/early/common.cpio
}

# bats test_tags=long
@test "random stacks unpack from their halves as from write, however a boot loader pads those" {
	needs_fuse
	stacks halves "${VCPIO_STACKS_SEED:-1}" "${VCPIO_STACKS:-100}" >counts
	read -r _ shared _ whole < <(tail -n 1 counts)
	((shared > 25 && whole > 25))
}

@test "hosts share the programs of the common sources, and add their own" {
	fleet
	echo 'program cat' >hosts/more
	mkdir -p hosts/split/lib
	mounted --each hosts --program ls common
	for host in a more split; do is_right $host --program ls common; done
	equal "$(inodes_of mnt/{a,more}/common.cpio)" 1
	(($(stat -c %s mnt/more/host.cpio) < 100000))
}

@test "an edit to a host leaves common.cpio alone, and a host's secret never reaches that" {
	fleet
	mounted --each hosts common
	before=$(stat -c '%i %Y' mnt/a/common.cpio)
	install -m 600 <(echo swordfish) hosts/a/key
	equal "$(stat -c %a mnt/a/{common,host,initramfs}.cpio | xargs)" "644 600 600"
	equal "$(stat -c '%i %Y' mnt/a/common.cpio)" "$before"
	fails 1 "" grep swordfish mnt/a/common.cpio
	echo edited >common/etc/motd
	[[ $(stat -c '%i %Y' mnt/b/common.cpio) != "$before" ]]
	is_right b common
}

@test "an earlier common.cpio and a later host.cpio never join their hard links" {
	for name in a b y; do text_file common/$name base; done
	text_file hosts/h/m host
	ln common/{y,z}
	ln hosts/h/{m,n}
	mounted --each hosts common
	cp mnt/h/common.cpio earlier
	for name in a b; do
		rm common/$name
		cat earlier mnt/h/host.cpio >both
		equal "$(stacks describe both | awk '/linked to/ { print $1, $NF }' | xargs)" "n m z y"
	done
}

@test "the mtime of a host's common.cpio goes on as the host stops and starts sharing it" {
	fleet
	mounted --each hosts common
	for edit in 1 2 3; do echo $edit >common/etc/motd && stat mnt/b/common.cpio >/dev/null; done
	last=$(stat -c %Y mnt/a/common.cpio)
	for change in mkdir rmdir mkdir rmdir; do
		$change hosts/a/kernel
		now=$(stat -c %Y mnt/a/common.cpio)
		((now > last))
		last=$now
	done
	is_right a common
	equal "$(inodes_of mnt/*/common.cpio)" 1
}

# bats test_tags=race,long
@test "open archives of many hosts hold one copy of the base for each generation, and then let go" {
	cd "$EXT4"
	fleet
	mkdir -p hosts/{1..30}
	for host in {1..30}; do echo "$host" >"hosts/$host/name"; done
	tar -C common -cf common.tar .
	tar -C common -czf common.tgz .
	for setting in "--pin common" "--pin common.tar" "--pin common.tgz" "--compress=zstd common" "--compress=zstd common.tar"; do
		base=${setting#* } held=()
		mounted --each hosts "${setting% *}" "$base"
		cp mnt/30/initramfs.cpio old
		for host in {1..30}; do
			exec {fd}<"mnt/$host/initramfs.cpio"
			held+=("$fd")
		done
		holds_under 3700000
		random_file common/large 3000000
		[[ $base == common ]] || { tar -C common -caf "new.$base" . && mv "new.$base" "$base"; }
		for host in 1 2; do is_right $host "$base"; done
		holds_under 7400000
		cmp old - <&"$fd"
		for fd in "${held[@]}"; do exec {fd}<&-; done
		stat mnt/*/initramfs.cpio >/dev/null
		eventually holds_under 3700000
		stop
	done
}

@test "a full disk fails the open of a pinned host, and the mount recovers" {
	fleet
	mkdir small
	mount -t tmpfs -o size=5M none small
	mounted --pin-dir small --each hosts common
	cp mnt/a/initramfs.cpio old
	exec 5<mnt/a/initramfs.cpio
	echo edited >common/etc/motd
	for name in initramfs common; do fails 1 "No space left on device" cat mnt/b/$name.cpio; done
	cmp old - <&5
	exec 5<&-
	eventually cmp -s mnt/b/common.cpio mnt/a/common.cpio
	is_right b common
}

# netboot HOST: prints the console of a machine that boots from nginx, as the recipe says.
netboot() {
	timeout 100 qemu-system-x86_64 -accel tcg -m 512 -nographic -no-reboot -boot n \
		-nic "user,model=e1000,ipv6=off,hostname=$1,bootfile=http://10.0.2.2:${URL##*:}/boot.ipxe" </dev/null | tr -d '\r'
}

# bats test_tags=guest
@test "iPXE boots a host from its two files through nginx, and one that has no common half" {
	needs_fuse
	mkdir -p common/bin html/netboot
	cp "$(unpacked_program busybox-static busybox)" common/bin/
	for name in sh poweroff cat; do ln -s busybox common/bin/$name; done
	guest_script common/init <<<'printf "I am " && cat /etc/hostname'
	for host in web1 early; do text_file hosts/$host/etc/hostname $host; done
	text_file "hosts/early/$UCODE" microcode
	install -m 644 "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* html/vmlinuz
	recipe_text "Netboot through nginx" ipxe >html/boot.ipxe
	start vcpio mount -f --compress zstd --each hosts common html/netboot
	serve html
	for host in web1 early; do contains "$(netboot $host)" "I am $host"; done
}
