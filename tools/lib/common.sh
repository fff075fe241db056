# shellcheck shell=bash
# What the tools and the tests share: packages, builds, scratch filesystems and kernels.

TOP=$(realpath "${BASH_SOURCE[0]%/*}/../..")
CACHE=${VCPIO_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vcpio}
export PATH=$PATH:/usr/sbin:/sbin

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkgconf scdoc fuse3 libfuse3-dev liburing-dev
	libseccomp-dev libxxhash-dev zlib1g-dev libzstd-dev liblzma-dev liblz4-dev libbz2-dev liblzo2-dev
	libarchive-dev libelf-dev libkmod-dev libjsmn-dev libssl-dev)

# GCC 12's runtime takes a thread-local block that lies 16 bytes into a page for one of glibc 2.19,
# and its leak check then crashes.
export SANITIZER_OPTIONS=exitcode=99:intercept_tls_get_addr=0

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

is_root() {
	[[ $EUID == 0 ]]
}

apt_get() {
	local -a command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0)
	is_root || command=(sudo "${command[@]}")
	"${command[@]}" "$@"
}

# Installs those of the Debian packages that are missing.
need_packages() {
	local package log
	local -a missing=()
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	echo "Installing ${missing[*]}" >&2
	log=$({ apt_get update && apt_get install -y --no-install-recommends "${missing[@]}"; } 2>&1) ||
		die "$log"
}

# build FOLDER [MESON OPTION...]
build() {
	local folder=$TOP/$1 log
	shift
	need_packages "${BUILD_PACKAGES[@]}"
	[[ -f $folder/build.ninja ]] && set -- --reconfigure "$@"
	log=$(meson setup "$@" "$folder" "$TOP" 2>&1) || die "$log"
	log=$(ninja --quiet -C "$folder" 2>&1) || die "$log"
	# After sudo, the owner of the sources can still remove them.
	[[ -O $TOP ]] || ! is_root || chown -R --reference="$TOP" "$folder"
}

# Runs the script again where its mounts are its own, and go when it does. For root.
enter_private_mounts() {
	[[ -n ${VCPIO_PRIVATE_MOUNTS:-} ]] ||
		VCPIO_PRIVATE_MOUNTS=1 exec unshare --mount --propagation private "$0" "$@"
}

# make_filesystem TYPE FOLDER SIZE [MKFS OPTION...]: a scratch one, on FOLDER.img.
make_filesystem() {
	local type=$1 folder=$2 size=$3
	shift 3
	truncate -s "$size" "$folder.img"
	"mkfs.$type" -q "$@" "$folder.img" >/dev/null
	mkdir -p "$folder"
	mount -o loop "$folder.img" "$folder" || die "a scratch $type needs a loop device, which a container may lack"
}

# Unmounts all below these folders, innermost first.
unmount_below() {
	local point
	findmnt -rn -o TARGET | sed 's/\\x20/ /g' | awk '
		BEGIN { for (i = 1; i < ARGC; i++) folders[ARGV[i] "/"]; ARGC = 1 }
		{ for (folder in folders) if (index($0, folder) == 1) found = $0 "\n" found }
		END { printf "%s", found }' "$@" | while IFS= read -r point; do
		point=$(printf %b "$point")
		if is_root; then umount -lc "$point"; else fusermount3 -uz "$point"; fi
	done
}

remove_scratch() {
	cd / || return
	unmount_below "$1"
	rm -rf --one-file-system "$1"
}

# Unpacks, without installing, the package that a name or a kernel metapackage stands for.
# Prints the folder. A second argument names another architecture than the machine's.
unpacked_package() {
	local folder=$CACHE/$1 package=$1 work
	local -a foreign=()
	if [[ ! -d $folder ]]; then
		mkdir -p "$CACHE"
		work=$(mktemp -d "$folder.XXXXXX")
		if [[ -n ${2:-} ]]; then
			foreign=(-o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::Cache=$work"
				-o "Dir::State::Lists=$work" -o Dir::State::status=/dev/null -o APT::Sandbox::User=root)
		fi
		apt_get "${foreign[@]}" update >&2
		[[ $1 != linux-image-* ]] ||
			package=$(apt-cache "${foreign[@]}" depends "$1" | awk '/Depends: linux-image/ { print $2; exit }')
		(cd "$work" && apt-get "${foreign[@]}" download -qq -o APT::Sandbox::User=root "$package" &&
			dpkg-deb -x ./*.deb root) >&2 || die "cannot fetch $package"
		mv "$work/root" "$folder"
		rm -r "$work"
	fi
	echo "$folder"
}

# debian_initrd METAPACKAGE: prints the path of the image that mkinitramfs makes for it.
debian_initrd() {
	local image=$CACHE/$1.initrd kernel
	if [[ ! -f $image ]]; then
		need_packages initramfs-tools-core zstd kmod udev
		[[ -e /bin/busybox ]] || need_packages busybox
		kernel=$(unpacked_package "$1")
		"$TOP/tools/lib/with-kernel" "$kernel" mkinitramfs -o "$image.new" \
			"$(kernel_version "$kernel")" >&2 || die "mkinitramfs failed"
		mv "$image.new" "$image"
	fi
	echo "$image"
}

kernel_version() {
	basename "$1"/boot/vmlinuz-* | cut -d- -f2-
}

# unpacked_program PACKAGE NAME: for what must not be installed, since that would start a server
# or rebuild the machine's own initramfs.
unpacked_program() {
	find "$(unpacked_package "$1")" -type f -path "*bin/$2" | grep .
}

# busybox_tree FOLDER: boots, and runs /init, which the caller may replace.
busybox_tree() {
	local applet
	mkdir -p "$1"/{bin,dev,etc,proc,sys,tmp}
	cp "$(unpacked_program busybox-static busybox)" "$1/bin/"
	for applet in $("$1/bin/busybox" --list); do
		[[ $applet == busybox ]] || ln -s busybox "$1/bin/$applet"
	done
	echo 'Hello from vcpio' >"$1/etc/motd"
	printf '#!/bin/sh\ncat /etc/motd\npoweroff -f\n' >"$1/init"
	chmod +x "$1/init"
}

# build_sanitized address|thread: into build-address or build-thread.
build_sanitized() {
	need_packages check
	build "build-$1" -Dwerror=true -Dtests=enabled -Doptimization=1 -Db_lundef=false \
		-Ddebug=false -Dc_args=-g1 -Db_sanitize="${1/address/address,undefined}"
}

# The peer to compare with. Debian 12's own Rust is too old for it.
need_3cpio() {
	PATH=$PATH:$CACHE/3cpio/bin
	command -v 3cpio >/dev/null && return
	command -v cargo >/dev/null || die "needs cargo, from rustup, to install 3cpio"
	cargo install --quiet --root "$CACHE/3cpio" threecpio
}

# built_release COMMIT [BUILD TYPE]: prints a folder that has its files in source/, and its installation in root/.
built_release() {
	local folder=$CACHE/release-$1${2:+-$2} work log
	local -a git=(git -C "$TOP" -c safe.directory="$TOP")
	echo "$folder"
	[[ ! -d $folder ]] || return 0
	"${git[@]}" cat-file -e "$1^{commit}" ||
		die "release $1 is not in this checkout's history; try git fetch --unshallow"
	mkdir -p "$CACHE"
	work=$(mktemp -d "$folder.XXXXXX")
	mkdir "$work/source"
	"${git[@]}" archive "$1" | tar -x -C "$work/source"
	log=$(meson setup -Dtests=disabled -Dbuildtype="${2:-plain}" "$work/build" "$work/source" 2>&1 &&
		meson install -C "$work/build" --destdir "$work/root" 2>&1) || {
		rm -r "$work"
		die "cannot build release $1: $log"
	}
	rm -r "$work/build"
	# Another run may have finished first.
	mv -T "$work" "$folder" || rm -r "$work"
}
