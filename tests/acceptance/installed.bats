#!/usr/bin/env bats
# Programs and modules of real systems, against the real loader and modprobe. Run by tools/acceptance.

load ../common
load ../installed

export BATS_TEST_TIMEOUT=1500

# brought SOURCE...: the inodes of the files in the archive.
brought() {
	vcpio list --json "$@" >listing || return
	jq -r '.[].location // empty' listing | xargs -d '\n' stat -c %i | sort -u
}

@test "every ELF program in /usr/bin and /usr/sbin gets the libraries that its loader lists" {
	count=0
	while read -r path; do
		[[ $(head -c 4 "$path" | tr -d '\0') == $'\177ELF' ]] || continue
		loader=$(readelf -lW "$path" | sed -n 's/.*program interpreter: \(.*\)]/\1/p')
		listed=
		[[ -z $loader ]] || listed=$(GLIBC_TUNABLES=glibc.cpu.hwcaps=-SSE4_2 "$loader" --list "$path")
		mapfile -t files < <(echo "$path" && grep -oP '\s\K/\S+(?= \(0x)' <<<"$listed")
		# glibc loads this one only when a thread ends early.
		[[ -z $loader || ! $(nm -Du "${files[@]}" 2>/dev/null) =~ \ (pthread_exit|pthread_cancel|thrd_exit)@ ]] ||
			files+=("$LIBS/libgcc_s.so.1")
		expected=$(stat -Lc %i "${files[@]}" | sort -u)
		equal "$path $(brought --program "$path")" "$path $expected"
		((++count))
	done < <(find /usr/bin /usr/sbin -maxdepth 1 -xtype f -perm /111 -print0 | xargs -0 realpath | sort -u)
	echo "# $count programs" >&3
	((count > 500))
}

@test "every module of Debian's kernel gets all that modprobe would load" {
	cp -a "$(unpacked_package linux-image-amd64)" root
	version=$(kernel_version root)
	depmod -b root "$version"
	count=0
	while read -r name; do
		modprobe -d "$PWD/root" -S "$version" --show-depends "$name" >shown
		vcpio list --kmoddir "root/lib/modules/$version" --module "$name" >listed
		equal "$name $(awk 'NR == FNR { sub(".*/kernel/", ""); has[$0]; next }
			$1 == "insmod" { sub(".*/kernel/", "", $2); if (!($2 in has)) print $2 }' listed shown)" "$name "
		grep -q '^insmod' shown
		((++count))
	done < <(find root -name '*.ko' -printf '%f\n' | sed 's/\.ko$//')
	echo "# $count modules" >&3
	((count > 3000))
}

@test "the guest workload boots on arm64, from Debian's packages, merely unpacked" {
	need_packages qemu-system-arm
	"$TOP/tools/lib/machine" bootstrap bookworm root --variant=extract --arch=arm64 \
		--include=linux-image-cloud-arm64,bash,coreutils,mount,kmod,xfsprogs,btrfs-progs,strace,findutils,grep,sed,tar,gzip,procps,util-linux
	version=$(kernel_version root)
	guest_workload
	fails 1 "run: depmod -b $PWD/root $version" vcpio list --sysroot root --kver "$version" guest.list
	depmod -b root "$version"
	mounted --sysroot root --kver "$version" guest.list overlay
	vcpio verify --strict "$A"
	passes_workload "$(timeout 600 qemu-system-aarch64 -M virt -cpu cortex-a57 -accel tcg -nic none -m 1024 -nographic -no-reboot \
		-kernel root/boot/vmlinuz-* -initrd "$A" -append 'quiet panic=-1' \
		-drive file=disk.img,format=raw,if=virtio </dev/null | tr -d '\r')"
}
