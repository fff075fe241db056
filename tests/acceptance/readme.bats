#!/usr/bin/env bats
# The README from top to bottom, as a user with sudo on a machine that has never seen vcpio.
# shellcheck disable=SC2016

load ../common
load ../examples

export BATS_TEST_TIMEOUT=1500

in_machine() {
	"$TOP/tools/lib/machine" run "$ROOT" "$1"
}

# as_me SCRIPT
as_me() {
	printf '%s\n' "$1" >"$ROOT/script"
	in_machine 'runuser -l me -c "bash -eo pipefail /script"'
}

# as_me_with_nginx SCRIPT: port 80 is that of a network of its own.
as_me_with_nginx() {
	printf '%s\n' "$1" >"$ROOT/script"
	unshare --net sh -ec 'ip link set lo up; exec "$@"' - \
		"$TOP/tools/lib/machine" run "$ROOT" 'nginx; runuser -l me -c "bash -eo pipefail /script"'
}

# follow_readme RELEASE TYPE
follow_readme() {
	ROOT=$EXT4/machine
	"$TOP/tools/lib/machine" bare "$ROOT" "$2" "$1"
	echo "127.0.0.1 $(uname -n)" >>"$ROOT/etc/hosts"
	echo 'APT::Get::Assume-Yes "true";' >"$ROOT/etc/apt/apt.conf.d/yes"
	in_machine 'apt-get -qq update; apt-get -qq install --no-install-recommends sudo >/dev/null; useradd -m me'
	echo 'me ALL=(ALL) NOPASSWD: ALL' >"$ROOT/etc/sudoers.d/me"
	mkdir "$ROOT/home/me/source"
	cp -a "$TOP"/{meson.build,meson_options.txt,docs,src,tests,tools} "$ROOT/home/me/source"
	in_machine 'chown -R me: /home/me/source'

	as_me "cd source; $(code_blocks "$TOP/README.md" "Install" | sed -zn '/tools.package/p' | tr -d '\0')" >/dev/null
	equal "$(find "$ROOT/home/me/source/build-package" -type d -user root)" ""
	version=$(vcpio --version)
	equal "$(as_me 'vcpio --version; dpkg-query -W vcpio' | xargs)" "$version $version"
	contains "$(zcat "$ROOT/usr/share/man/man1/vcpio-cp.1.gz")" "vcpio cp"
	is_true "$(readme vcpio "$2")" as_me
	in_machine 'apt-get -qq install --no-install-recommends qemu-system-x86 nginx curl >/dev/null'
	is_true "$(readme "Test in a guest")" as_me
	is_true "$(readme "Serve a fleet")" as_me_with_nginx

	is_true "$(code_blocks "$TOP/docs/vcpio-initrd.conf.5.scd" | tr -d '\0')" in_machine
	contains "$(in_machine 'lsinitramfs /boot/initrd.img-*')" dm-crypt.ko
	sed -i /^overlay/d "$ROOT/etc/vcpio/initrd.conf"
	is_true "$(readme "Shrink an installed machine's image" "$2")" as_me
	sed 's/^/# /' "$LOGS/replayed" >&3
	contains "$("$TOP/tools/lib/machine" boot "$ROOT")" "= systemd is up"
}

@test "the README works on a clean Debian 12, on ext4" {
	follow_readme bookworm ext4
}

@test "the README works on a clean Debian 13, on Btrfs" {
	follow_readme trixie btrfs
}
