# shellcheck shell=bash
# Each test starts in an empty folder, $XFS, with $BTRFS and $EXT4 beside it, if it runs as root.

# shellcheck source=tools/lib/common.sh
source "${BASH_SOURCE[0]%/*}/../tools/lib/common.sh"

export A=mnt/initramfs.cpio

setup() {
	local name=test$BATS_SUITE_TEST_NUMBER
	XFS=$SCRATCH/xfs/$name BTRFS=$SCRATCH/btrfs/$name EXT4=$SCRATCH/ext4/$name
	LOGS=$SCRATCH/$name
	DAEMONS=()
	mkdir "$XFS" "$BTRFS" "$EXT4"
	mkdir -m 1777 "$LOGS"
	local options=log_path=$LOGS/sanitizer:$SANITIZER_OPTIONS
	export ASAN_OPTIONS=$options:verify_asan_link_order=0 UBSAN_OPTIONS=$options:halt_on_error=1
	export TSAN_OPTIONS=$options LC_ALL=C
	unset SOURCE_DATE_EPOCH SUDO_UID SUDO_GID
	set -o pipefail
	cd "$XFS" || return
}

teardown() {
	local pid failed=0
	cd / || return
	# A mount that is told to end waits for open files.
	exec 5<&- 6<&- 7<&-
	for pid in "${DAEMONS[@]}"; do
		kill "$pid" 2>/dev/null || true
		wait "$pid" || failed=1
	done
	unmount_below "$XFS" "$BTRFS" "$EXT4"
	[[ ! -f $LOGS/daemon ]] || tail "$LOGS/daemon"
	if cat "$LOGS"/sanitizer.* 2>/dev/null; then failed=1; fi
	if cat "$LOGS/failures" 2>/dev/null; then failed=1; fi
	is_root || chmod -R u+rwx "$XFS"
	rm -rf --one-file-system "$XFS" "$BTRFS" "$EXT4" "$LOGS"
	return "$failed"
}

needs_root() {
	is_root || skip "needs root"
}

needs_fuse() {
	needs_root
	[[ -c /dev/fuse ]] || skip "needs /dev/fuse"
}

# The shell drops the status of "$(...)" and <(...), so that two crashes would compare equal. This
# writes a failure down for teardown, unless the caller has set IS_JUDGED and checks the status itself.
watched() {
	local status=0
	command "$@" || status=$?
	[[ $status == 0 || -n ${IS_JUDGED:-} || " $* " != *vcpio\ * ]] ||
		echo "unexpected status $status of: $*" >>"$LOGS/failures"
	return "$status"
}

vcpio() { watched vcpio "$@"; }

# exits STATUS COMMAND...: passes its output on, and holds inside "$(...)" too.
exits() {
	local status=0 IS_JUDGED=1
	"${@:2}" || status=$?
	[[ $status == "$1" ]] || {
		echo "status $status and not $1 of: ${*:2}" >>"$LOGS/failures"
		return 1
	}
}

# A prefix that runs a command as an ordinary user, and one for a second user.
AS_USER=(setpriv --reuid 65534 --regid 65534 --clear-groups)
AS_OTHER=(setpriv --reuid 1 --regid 1 --clear-groups)
as_user() { watched "${AS_USER[@]}" "$@"; }
as_other() { watched "${AS_OTHER[@]}" "$@"; }

# LeakSanitizer cannot work under ptrace.
traced() {
	ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 watched strace -f -o "$LOGS/trace" "$@"
}

equal() {
	[[ $1 == "$2" ]] || {
		printf 'got:      %s\nexpected: %s\n' "$1" "$2" >&2
		return 1
	}
}

contains() {
	[[ $1 == *"$2"* ]] || equal "$1" "...$2..."
}

# fails STATUS MESSAGE COMMAND...: vcpio's own errors must also be one line.
fails() {
	local expected=$1 message=$2 status=0 text IS_JUDGED=1
	shift 2
	text=$("$@" 2>&1 >/dev/null) || status=$?
	contains "$text" "$message"
	equal "$status" "$expected"
	[[ $1 != vcpio ]] || equal "$(grep -vc '^vcpio: warning' <<<"$text")" 1
}

eventually() {
	local try
	for ((try = 0; try < 1000; try++)); do
		"$@" && return
		sleep 0.02
	done
	echo "never true: $*" >&2
	return 1
}

milliseconds() {
	echo $((${EPOCHREALTIME/./} / 1000))
}

# own_disk TYPE: ./disk, on ./disk.img, for a test that freezes or fills it.
own_disk() {
	needs_root
	mkdir -p disk
	truncate -s 600M "$LOGS/disk.img"
	"mkfs.$1" -qf "$LOGS/disk.img" >/dev/null
	mount -o loop "$LOGS/disk.img" disk
}

is_mounted() {
	grep -qF " $PWD/$1 " /proc/self/mountinfo
}

# Starts a daemon in the foreground, so that teardown sees how it ends. The mount point is last.
start() {
	local point=${*: -1}
	(exec "$@") 2>>"$LOGS/daemon" 3>&- &
	DAEMON=$!
	DAEMONS+=("$DAEMON")
	eventually is_mounted "$point"
}

# mounted ARGUMENT...: on ./mnt.
mounted() {
	needs_fuse
	mkdir -p mnt
	start vcpio mount -f "$@" mnt
}

mounted_by_user() {
	needs_fuse
	mkdir -p mnt
	chown -R 65534:65534 .
	start "${AS_USER[@]}" vcpio mount -f "$@" mnt
}

stop() {
	kill "$DAEMON"
	wait "$DAEMON"
	unset 'DAEMONS[-1]'
	((${#DAEMONS[@]} == 0)) || DAEMON=${DAEMONS[-1]}
}

# serve DIR: through nginx, at $URL on the loopback address.
serve() {
	local port
	port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	URL=http://127.0.0.1:$port
	cat >"$LOGS/nginx.conf" <<-END
		daemon off; pid nginx.pid; worker_processes 4; events {}
		http {
			access_log off; log_not_found off; sendfile on; send_timeout 1h;
			client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			server { listen 127.0.0.1:$port; root $PWD/$1; }
		}
	END
	nginx -p "$LOGS" -e stderr -c nginx.conf 3>&- &
	DAEMONS=($! "${DAEMONS[@]}")
	eventually curl -s --noproxy '*' -o /dev/null "$URL/absent"
}

fetch() {
	curl -sSf --noproxy '*' "$@"
}

state() {
	jq -r "$1" mnt/status.json
}

# The bytes on the disk of the daemon's files that have no name.
bytes_held() {
	find "/proc/$DAEMON/fd" -lname '*(deleted)' -exec stat -Lc %b {} + | awk '{ sum += 512 * $1 } END { print sum + 0 }'
}

holds_under() {
	(($(bytes_held) < $1))
}

make_folder_of() {
	[[ $1 != */* || -d ${1%/*} ]] || mkdir -p "${1%/*}"
}

random_file() {
	make_folder_of "$1"
	head -c "$2" /dev/urandom >"$1"
}

# text_file PATH TEXT
text_file() {
	make_folder_of "$1"
	echo "$2" >"$1"
}

sample_tree() {
	local tree=${1:-tree} size
	for size in 0 1 4095 4096 4097 7900 70001 300000; do
		random_file "$tree/data/$size" "$size"
	done
	random_file "$tree/bin/tool" 20000
	# An ELF header, so that it passes for /init.
	dd if=/bin/sh of="$tree/bin/tool" bs=64 count=1 conv=notrunc status=none
	chmod 755 "$tree/bin/tool"
	ln "$tree/bin/tool" "$tree/bin/alias"
	ln -s bin/tool "$tree/init"
	text_file "$tree/etc/motd" hello
}

# Data, a hole, data, a preallocated range that has been read, and data.
sparse_file() {
	random_file "$1" 8192
	truncate -s 1M "$1"
	head -c 8192 /dev/urandom >>"$1"
	fallocate -o 1056768 -l 1M "$1"
	head -c 5000 /dev/urandom >>"$1"
	cat "$1" >/dev/null
}

# A description of a tree that unpacking must preserve.
describe() (
	cd "$1" || exit
	find . -mindepth 1 ! -name .vcpio-pad -printf '%P %y %m %l' \
		\( -type f -printf ' %n %s %Ts' -o -true \) -printf '\0' | sort -z | tr '\0' '\n'
	find . -type f -print0 | sort -z | xargs -0r md5sum
)

# holds ARCHIVE TREE, according to bsdtar.
holds() {
	local into
	into=$(mktemp -d "$LOGS/unpacked.XXXXXX")
	bsdtar -xpf "$1" -C "$into"
	diff <(describe "$into") <(describe "$2")
}

# names_in ARCHIVE: according to bsdtar, in order, and without the root and its repeats.
names_in() {
	timeout 10 bsdtar -tf "$1" | grep -vxF .
}

# field NAME FILTER SOURCE...: of the last entry of that name.
field() {
	vcpio list --json "${@:3}" | jq -r --arg name "$1" "map(select(.name == \$name))[-1] | $2"
}

export UCODE=kernel/x86/microcode/GenuineIntel.bin

# pack TREE: as GNU cpio does.
pack() {
	(cd "$1" && find . | sort | cpio -o -H newc --quiet)
}

# uki OUTPUT SECTION=FILE...: systemd's stub with these sections.
uki() {
	local section address=$((0x20000)) options=()
	for section in "${@:2}"; do
		options+=(--add-section "$section" --change-section-vma "${section%%=*}=$address")
		((address += 0x4000000))
	done
	objcopy "${options[@]}" "$(unpacked_package systemd-boot-efi)"/usr/lib/systemd/boot/efi/linux*.efi.stub "$1"
}

# The first match in the raw members at the start, as the kernel's early search finds it.
early_version() {
	vcpio list --json "$1" | jq -r --arg name "$2" '
		(map(.compression != "none") | index(true)) as $packed |
		.[:$packed] | map(select(.name == $name)) | .[] | "\(.offset) \(.size)"' |
		while read -r start size; do dd if="$1" iflag=skip_bytes,count_bytes skip="$start" count="$size" status=none; done
}

nothing_left_in() {
	equal "$(find "$1" -name '.vcpio-tmp-*')" ""
}

# boot IMAGE [QEMU OPTION...]: prints the console of Debian's cloud kernel.
boot() {
	timeout 200 qemu-system-x86_64 -accel tcg -nic none -m 512 -nographic -no-reboot \
		-kernel "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* -initrd "$@" \
		-append "console=ttyS0 quiet panic=-1 ${BOOT_ARGUMENTS:-}" </dev/null | tr -d '\r'
}

# guest_script FILE: from stdin, as a program that powers the guest off.
guest_script() {
	make_folder_of "$1"
	{
		printf '#!/bin/sh\necho\n(\n'
		cat
		printf ')\npoweroff -f\n'
	} >"$1"
	chmod +x "$1"
}

# guest_list MODULES PROGRAM...: a list with vcpio and these in /opt, and for virtio, FAT and
# MODULES, files in /modules to be loaded in the order of their names.
guest_list() {
	local kernel program programs=("$SCRATCH/real/vcpio" "${@:2}") modules
	read -ra modules <<<"virtio_pci virtio_blk vfat nls_cp437 nls_ascii $1"
	kernel=$(unpacked_package linux-image-cloud-amd64)
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its modules.dep
	for program in "${programs[@]}"; do echo "file /opt/${program##*/} $program 755 0 0"; done
	ldd "${programs[@]}" | grep -o '[[:space:]]/[^ ]*' | sort -u | awk '{ print "file", $1, $1, "755 0 0" }'
	modprobe -d "$kernel" -S "$(kernel_version "$kernel")" --show-depends -a "${modules[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { printf "file /modules/%02d.ko %s 644 0 0\n", NR, $2 }'
}

# mount.fuse3 looks for vcpio in the standard PATH.
with_vcpio_installed() {
	local status=0
	mount -t overlay -o "ro,lowerdir=$SCRATCH/real:/usr/local/bin" overlay /usr/local/bin
	"$@" 3>&- || status=$?
	umount -l /usr/local/bin
	return $status
}
