#!/usr/bin/env bats
# The diagnostics in status.json.

load common

# codes [HOST]
codes() {
	jq -r '[.diagnostics[] | "\(.severity):\(.code):\(.name)"] | join(" ")' "mnt/${1:-.}/status.json"
}

@test "status.json has the warnings that apply now, and the error while the sources are broken" {
	sample_tree
	mounted tree
	equal "$(state .diagnostics)" "[]"
	setcap cap_net_raw+ep tree/bin/tool
	printf '#!/bin/busybox sh\r\n' | install /dev/stdin tree/bin/script
	ln -sf bin/script tree/init
	for _ in 1 2; do
		equal "$(codes)" "warning:capabilities-lost:bin/alias warning:capabilities-lost:bin/tool warning:bad-init:init"
	done
	contains "$(state '.diagnostics[-1].message')" "/init has a #! line that ends in CRLF"
	rm -r tree/bin tree/init
	equal "$(codes)" "warning:no-init:init"
	mv tree away
	equal "$(codes)" "error:not-found:"
}

@test "each host's status.json tells of its own /init, in a compressed base too" {
	sample_tree base
	pack base | zstd >base.img
	text_file hosts/good/etc/hostname good
	text_file hosts/bad/init '#!/bin/tool'
	mounted --each hosts base.img
	equal "$(codes good), $(codes bad)" ", warning:no-init:init"
	equal "$(jq -r '.diagnostics[0].message' mnt/bad/status.json)" "there is no executable /init"
	chmod +x hosts/bad/init
	equal "$(codes bad)" ""
}

# bats test_tags=shares,long
@test "status.json answers while a snapshot is being made" {
	own_disk xfs
	sample_tree disk/tree
	mounted disk/tree
	: <mnt/reflink/initramfs.cpio
	echo edited >disk/tree/etc/motd
	fsfreeze --freeze disk
	cat mnt/reflink/initramfs.cpio >copy 3>&- &
	eventually grep -qs '^State:.D' /proc/"$DAEMON"/task/*/status || { fsfreeze --unfreeze disk && false; }
	generation=$(timeout -s KILL 5 jq .generation mnt/status.json 3>&- & sleep 1 && fsfreeze --unfreeze disk && echo thawed)
	wait $!
	equal "$generation" $'2\nthawed'
	holds copy disk/tree
}
