#!/usr/bin/env bats
# What becomes of a loader entry, its fallback and its kernels when an image is staged again.

load common

MAIN=esp/loader/entries/vcpio-initrd.conf FALLBACK=esp/loader/entries/old-vcpio-initrd.conf

make_esp() {
	needs_root
	mkdir esp
	mount -t tmpfs none esp
	sample_tree
}

# stage_pair KERNEL IMAGE [OPTION...]: the kernel is ./vmlinuz, or ./$NAME.
stage_pair() {
	[[ -f kernel$1 ]] || kernels bzimage "6.$1" >"kernel$1"
	cp "kernel$1" "${NAME:-vmlinuz}"
	text_file tree/etc/motd "$2"
	vcpio stage -q --mtime 0 tree -o esp/initrd --kernel "${NAME:-vmlinuz}" --entry esp/loader/entries "${@:3}"
}

value_of() {
	awk -v key="$2" '$1 == key { print $2 }' "$1"
}

# The version of the entry's kernel, according to its bytes, and the text in its image.
pair_of() {
	local version
	version=$(grep -aom 1 '6\.[0-9]* (tests)' "esp$(value_of "$1" linux)")
	equal "$(value_of "$1" version) (tests)" "$version"
	echo "${version% *} $(bsdtar -xOf "esp$(value_of "$1" initrd)" etc/motd)"
}

kernels_left() {
	find esp -maxdepth 1 -type f -print0 | xargs -0 grep -aohm 1 '6\.[0-9]* (tests)' | cut -d' ' -f1 | sort | xargs
}

@test "staging again keeps the title, the options and the user's own lines, unless they are given" {
	make_esp
	stage_pair 1 a --title 'My system' --cmdline 'root=/dev/vda ro'
	stage_pair 2 b
	equal "$(grep -E '^(title|options)' $MAIN)" $'title My system\noptions root=/dev/vda ro'
	stage_pair 2 b --title Other
	equal "$(grep -E '^(title|options)' $MAIN)" $'title Other\noptions root=/dev/vda ro'
	stage_pair 2 b --cmdline ''
	equal "$(grep -E '^(title|options)' $MAIN)" 'title Other'
	printf '\xef\xbb\xbfOptions  a=1 \r\n\r\n# mine\r\ninitrd /ucode initrd\r\nTITLE\tMine\r\noptions b\r\ndevicetree /dtb\r\ninitrd /last' >$MAIN
	stage_pair 3 c
	diff - <(grep -v '^#vcpio' $MAIN) <<-END
		title Mine
		version 6.3
		linux /vmlinuz
		initrd /ucode
		initrd /initrd
		initrd /last
		options a=1
		options b
		# mine
		devicetree /dtb
	END
}

@test "an entry is found behind a boot counter, and a new one starts from another that boots the image" {
	make_esp
	stage_pair 1 a --cmdline root=/dev/vda
	counted=${MAIN%.conf}+2-1.conf
	mv $MAIN "$counted"
	stage_pair 2 b --backup
	equal "$(echo esp/loader/entries/*)" "$FALLBACK $counted"
	equal "$(pair_of "$counted"), $(pair_of $FALLBACK), $(value_of "$counted" options)" "6.2 b, 6.1 a, root=/dev/vda"
	mv "$counted" esp/loader/entries/mine.conf
	stage_pair 3 c
	equal "$(pair_of $MAIN), $(value_of $MAIN options), $(kernels_left)" "6.3 c, root=/dev/vda, 6.1 6.2 6.3"
}

@test "a fallback that has been pointed at another image keeps its kernel, and is not overwritten" {
	make_esp
	for n in 1 2; do stage_pair $n $n --backup; done
	cp esp/initrd.old esp/good
	sed -i s/initrd.old/good/ $FALLBACK
	stage_pair 3 3
	fails 1 "$FALLBACK: has been changed to boot another image than the backup" stage_pair 4 4 --backup
	equal "$(pair_of $MAIN), $(pair_of $FALLBACK)" "6.3 3, 6.1 1"
}

@test "an entry that cannot be read is not overwritten" {
	make_esp
	stage_pair 1 a --cmdline root=/dev/vda
	iconv -t UTF-16 $MAIN >utf16
	cp utf16 $MAIN
	fails 1 "$MAIN: is UTF-16; save it as UTF-8, or remove it" stage_pair 2 b
	cmp utf16 $MAIN
}

# bats test_tags=long
@test "with --backup, the previous kernel and image get an entry, and no other kernel stays" {
	make_esp
	stage_pair 1 a --backup --title Mine --cmdline root=one
	equal "$(ls esp/loader/entries)" vcpio-initrd.conf
	echo 'sort-key mine' >>$MAIN
	stage_pair 2 b --backup --cmdline root=two
	equal "$(pair_of $MAIN), $(pair_of $FALLBACK)" "6.2 b, 6.1 a"
	equal "$(grep -E '^(title|options|sort-key)' $FALLBACK)" $'title Mine (previous)\noptions root=one'
	for step in "3 c:6.2 b" "3 d:6.3 c" "4 d:6.3 d" "4 d:6.3 d" "1 e:6.4 d" "5 f:6.1 e"; do
		read -r kernel image <<<"${step%:*}"
		stage_pair "$kernel" "$image" --backup --cmdline "root=$RANDOM"
		equal "$(pair_of $MAIN), $(pair_of $FALLBACK)" "6.${step%:*}, ${step#*:}"
		equal "$(kernels_left)" "$(printf '%s\n' "6.$kernel" "${step:4:3}" | sort -u | xargs)"
	done
	NAME=renamed stage_pair 5 f --backup
	equal "$(pair_of $FALLBACK), $(kernels_left)" "6.1 e, 6.1 6.5"
}

@test "the report names the fallback and what is removed, and a dry run foretells both" {
	make_esp
	for n in 1 2; do NAME=vmlinuz-$n stage_pair $n $n --backup; done
	before=$(describe esp)
	foretold=$(stage_pair 3 3 --backup --json --dry-run | jq -c '[.fallback, .removed]')
	equal "$(describe esp)" "$before"
	equal "$foretold" "[{\"path\":\"$FALLBACK\",\"unchanged\":false},[\"esp/vmlinuz-1\"]]"
	equal "$(stage_pair 3 3 --backup --json | jq -c '[.fallback, .removed]')" "$foretold"
}

@test "a stage without --backup leaves the fallback whole, and one without --entry keeps it right" {
	make_esp
	for n in 1 2; do stage_pair $n $n --backup; done
	for n in 3 4; do stage_pair $n $n; done
	equal "$(pair_of $MAIN), $(pair_of $FALLBACK), $(kernels_left)" "6.4 4, 6.1 1, 6.1 6.4"
	text_file tree/etc/motd 5
	vcpio stage -q --backup tree -o esp/initrd
	equal "$(pair_of $MAIN), $(pair_of $FALLBACK)" "6.4 5, 6.4 4"
}

@test "a previous pair that would not boot gets no entry" {
	make_esp
	spoil_kernel() { truncate -s 5000 "esp$(value_of $MAIN linux)"; }
	lose_kernel() { rm "esp$(value_of $MAIN linux)"; }
	rebuild_kernel() { kernels bzimage 6.2 >"esp$(value_of $MAIN linux)"; }
	spoil_image() { truncate -s 500 esp/initrd; }
	for case in "spoil_kernel:cut short" "lose_kernel:No such file" "spoil_image:esp/initrd: is damaged" \
		"rebuild_kernel:has been overwritten"; do
		for n in 1 2; do NAME=vmlinuz-$n stage_pair $n $n --backup; done
		"${case%%:*}"
		cp esp/initrd previous
		said=$(stage_pair 3 3 --backup --strict 2>&1)
		contains "$said" "note: the previous image gets no entry, since it would not boot: "
		contains "$said" "${case#*:}"
		equal "$(ls esp/loader/entries) $(pair_of $MAIN)" "vcpio-initrd.conf 6.3 3"
		cmp previous esp/initrd.old
		rm -r esp/*
	done
}

@test "only kernels that vcpio has copied, and that no entry names, are removed" {
	make_esp
	kernels bzimage 6.1 | tee kernel1 >esp/theirs
	NAME=theirs stage_pair 1 a
	NAME=replaced stage_pair 2 a
	kernels bzimage 6.9 >esp/replaced
	NAME=named stage_pair 3 a
	ln -s named esp/LINK
	printf 'linux /LINK\r\n' >esp/loader/entries/theirs.conf
	NAME=common stage_pair 4 a
	vcpio stage -q tree -o esp/other --kernel common --entry esp/loader/entries
	NAME=common stage_pair 5 a
	equal "$(kernels_left)" "6.1 6.3 6.4 6.5 6.9"
	stage_pair 6 a
	vcpio stage -q tree -o esp/other --kernel vmlinuz --entry esp/loader/entries
	equal "$(kernels_left)" "6.1 6.3 6.6 6.9"
}

@test "the kernels of a backup that has no entry stay until it is replaced" {
	make_esp
	for n in 1 2 3; do NAME=initrd stage_pair $n $n --backup; done
	rm $FALLBACK
	NAME=initrd stage_pair 3 3 --backup
	equal "$(kernels_left)" "6.2 6.3"
	NAME=initrd stage_pair 4 4 --backup
	equal "$(kernels_left)" "6.3 6.4"
}

@test "a fallback finds a kernel that the user has moved to another folder" {
	make_esp
	mkdir -p esp/a/b esp/a/c
	kernels bzimage 6.1 >vmlinuz
	command=(vcpio stage -q --backup tree -o esp/a/b/initrd --kernel vmlinuz --entry esp/loader/entries)
	"${command[@]}"
	mv esp/a/b/vmlinuz esp/a/c
	sed -i 's|/a/b/vmlinuz|a/c/vmlinuz|' esp/loader/entries/*
	kernels bzimage 6.2 >vmlinuz
	"${command[@]}"
	equal "$(grep -E '^(version|linux)' esp/loader/entries/old-* | xargs)" "version 6.1 linux a/c/vmlinuz"
}

# bats test_tags=guest
@test "systemd-boot starts the new pair by default, also after a downgrade, and the fallback when asked" {
	make_esp
	install -D "$(unpacked_package systemd-boot-efi)/usr/lib/systemd/boot/efi/systemd-bootx64.efi" esp/EFI/BOOT/BOOTX64.EFI
	busybox_tree guest
	cmdline=(--cmdline 'console=ttyS0 quiet panic=-1')
	for flavour in cloud-amd64 amd64; do
		guest_script guest/init <<<"echo \"= $flavour's image under \$(uname -r)\""
		cp "$(unpacked_package linux-image-$flavour)"/boot/vmlinuz-* vmlinuz
		vcpio stage -q --strict --backup guest -o esp/initrd --kernel vmlinuz --entry esp/loader/entries "${cmdline[@]}"
		cmdline=()
	done
	for case in :amd64 "${FALLBACK##*/}":cloud-amd64; do
		[[ $case == :* ]] || echo "default ${case%:*}" >esp/loader/loader.conf
		contains "$(timeout 110 qemu-system-x86_64 -accel tcg -nic none -m 512 -nographic -no-reboot \
			-bios /usr/share/ovmf/OVMF.fd -drive file=fat:esp,format=raw,if=virtio,readonly=on </dev/null)" \
			"= ${case#*:}'s image under $(kernel_version "$(unpacked_package "linux-image-${case#*:}")")"
	done
}
