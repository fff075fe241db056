#!/usr/bin/env bats
# A thousand hosts on Debian's image. Run by tools/acceptance.

load ../common

export BATS_TEST_TIMEOUT=1500

# set_version NAME NUMBER: by a rename, so that nobody sees half of it. All versions are equally long.
set_version() {
	printf '%4s=%06d\n' "$1" "$2" >new
	if [[ $1 == site ]]; then mv new common/etc/site; else mv new "hosts/$1/etc/hostname"; fi
}

thousand_hosts() {
	install -m 644 "$(debian_initrd linux-image-amd64)" base.img
	mkdir -p common/etc hosts/{1..1000}/etc
	for name in site {1..1000}; do set_version "$name" 0; done
	mounted --pin --mtime 0 --each hosts base.img common
	serve mnt
}

etags() {
	fetch -I "$URL/[1-1000]/initramfs.cpio" | grep -i '^etag' | cat -n
}

# changed OLD NEW: the hosts whose ETags differ.
changed() {
	paste "$1" "$2" | awk '$3 != $6 { print $1 }' | xargs
}

@test "each of 1,000 hosts equals write, and an edit changes the ETags of those whom it reaches" {
	thousand_hosts
	etags >first
	equal "$(wc -l <first)" 1000
	set_version 500 1
	etags >second
	equal "$(changed first second)" 500
	{ cat base.img && head -c 512 /dev/zero; } >base.new
	mv base.new base.img
	etags >third
	equal "$(changed second third)" "$(echo {1..1000})"
	# shellcheck disable=SC2016
	seq 1000 | xargs -P "$(nproc)" -n 1 bash -o pipefail -c \
		'vcpio write -q --mtime 0 base.img common "hosts/$0" -o - | cmp - "mnt/$0/initramfs.cpio"'
}

# Notes each host, the sum of its download, and the two versions that this says it has.
client() {
	local host
	for ((host = $1; host <= 1000; host += 64)); do
		fetch "$URL/$host/initramfs.cpio" -o "$EXT4/$1"
		tail -c 2048 "$EXT4/$1" | grep -aoP '=\K[0-9]{6}$' | xargs echo "$host" "$(cksum <"$EXT4/$1")"
	done >"fetched.$1"
}

@test "64 clients fetch 1,000 hosts through nginx during edits, and get no wrong byte" {
	thousand_hosts
	vcpio write -q --mtime 0 base.img common hosts/1000 -o - | tail -c "+$(($(stat -c %s base.img) + 1))" >model
	for ((edit = 1; ; edit++)); do
		[[ ! -e stop ]] || break
		set_version site "$edit"
		for _ in {1..100}; do set_version $((RANDOM % 1000 + 1)) "$edit"; done
	done 3>&- &
	editor=$! clients=()
	for number in {1..64}; do
		client "$number" 3>&- &
		clients+=($!)
	done
	for pid in "${clients[@]}"; do wait "$pid" || lost=1; done
	touch stop
	wait "$editor"
	equal "${lost:-0} $(cat fetched.* | wc -l)" "0 1000"
	(($(cat fetched.* | cut -d' ' -f5 | sort -u | wc -l) > 5))
	cat fetched.* | while read -r host sum size own site; do
		sed "s/site=000000/site=$site/; s/1000=000000/$(printf %4s "$host")=$own/" model >expected
		equal "$host $sum $size" "$host $(cat base.img expected | cksum)"
	done
}
