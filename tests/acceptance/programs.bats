#!/usr/bin/env bats
# Every program of a Debian 13, each in an archive of its own. Run by tools/acceptance.
# shellcheck disable=SC2016 # the fields are for dpkg-query

load ../common

export BATS_TEST_TIMEOUT=1500

# answer ROOT NAME: as nobody, with no input, network or other processes in sight.
# One that ignores the option may prompt for ever, and the stages of a pipeline answer in any order.
answer() {
	timeout -s KILL 20 unshare --net --ipc --uts --pid --kill-child env -i PATH=/usr/sbin:/usr/bin \
		chroot --userspec=65534:65534 "$1" "/usr/bin/$2" --version <&- 2>&1 3>&- | head -c 64K | sort
}

# answers_alike NAME [OPTION...]: in ./guest, which otherwise has only /tmp and the two devices that
# programs open in place of a closed input.
answers_alike() {
	local got
	rm -rf guest
	vcpio extract --sysroot root --program "$@" -C guest || return
	install -dm 1777 guest/dev guest/tmp
	cp -a /dev/{null,full} guest/dev
	got=$(answer guest "$1") && [[ $got == "$EXPECTED" ]]
}

query() {
	dpkg-query --admindir root/var/lib/dpkg "$@"
}

# Prints why a program needs more than its file tells, and fails if no reason is known.
reason_for() {
	case $1 in
	apt | apt-*) echo "reads dpkg's tables and its own configuration" ;;
	*gcc-ar* | *gcc-nm* | *gcc-ranlib*) echo "runs binutils with a plug-in of gcc" ;;
	gp*-display-src | gp*-display-text) echo "reads /etc/gprofng.rc" ;;
	groff) echo "reads a device's description, and runs troff" ;;
	*)
		case $(head -n 1 "root$2" | tr -d '\0') in
		'#!'*perl*) echo "a script that uses Perl's library" ;;
		'#!'*python*) echo "a script that uses Python's library" ;;
		'#!'*sh*) echo "a shell script that runs other commands or reads other files" ;;
		*) return 1 ;;
		esac
		;;
	esac
}

# Prints why even its package, with the essential ones, is not enough.
needs_more_than_packages() {
	case $1 in
	apt-get) echo "prints a rank that depends on dpkg's database" ;;
	bzless | sensible-editor | sensible-pager | *gcc-ar* | *gcc-nm* | *gcc-ranlib*)
		echo "its package does not depend on the program that it runs"
		;;
	gp*-display-html) echo "its package does not depend on perl" ;;
	debianbts) echo "prints the time" ;;
	*) return 1 ;;
	esac
}

@test "every program of Debian 13 answers --version from its name alone, or else from its package" {
	local all=0 answering=0 alone=0 essential=() faults=() path name file reason owner
	cd "$EXT4"
	"$TOP/tools/lib/machine" bootstrap trixie root --variant=standard \
		--include=python3,perl,strace,gcc,git,make,curl,btrfs-progs,kmod,udev
	# Debian's packages count on these without saying so.
	mapfile -t essential < <(query -Wf '${Essential} ${Package}\n' | sed -n 's/^yes /--package=/p')
	for path in root/usr/bin/*; do
		name=${path##*/}
		((++all))
		EXPECTED=$(answer root "$name") && [[ -n $EXPECTED ]] || continue
		((++answering))
		if answers_alike "$name"; then
			((++alone))
			continue
		fi
		file=$(chroot root realpath "/usr/bin/$name")
		owner=$(query -S "$file" | sed -n '$s/: .*//p')
		if ! reason=$(reason_for "$name" "$file"); then
			faults+=("$name")
		elif ! answers_alike "$name" --package "$owner" "${essential[@]}"; then
			reason+=", and $(needs_more_than_packages "$name")" || faults+=("$name:$owner")
		fi
		echo "$reason: $name" >>exceptions
	done
	echo "# $all programs, $answering answer, $alone from their names alone" >&3
	sort exceptions | awk -F': ' '{ names[$1] = names[$1] " " $2; count[$1]++ }
		END { for (reason in names) print "# " count[reason] ", " reason ":" names[reason] }' >&3
	equal "${faults[*]}" ""
	((alone > 400))
}
