#!/usr/bin/env bats
# Failures, kills and power cuts while write, cp and stage give files their names.
# shellcheck disable=SC2016,SC2317 # each check() is called by name

load common

CALLS=(fchmod ftruncate pwrite64 fsync linkat renameat2 fsync:when=2)

# Runs a function once with SAVE as write, and once as cp from a mount. Each lacks only its output.
by_write_and_cp() {
	SAVE=(vcpio write tree -o)
	"$1"
	mounted tree
	SAVE=(vcpio cp "$A")
	"$1"
}

@test "a full disk names the bytes needed and free, and leaves the old file" {
	check() {
		fails 1 "needs 3150336 bytes (3.0 MiB) beside the old file, and 1044480 (1020.0 KiB) are free: No space" \
			"${SAVE[@]}" small/out
		equal "$(ls -A small) $(cat small/out)" "out old"
	}
	needs_root
	random_file tree/big 3M
	mkdir small
	mount -t tmpfs -o size=1M none small
	echo old >small/out
	fails 1 "small/out: needs over" vcpio write --compress zstd tree -o small/out
	by_write_and_cp check
}

# bats test_tags=long
@test "a failure at any call leaves the old file, or none, and nothing else" {
	check() {
		for call in "${CALLS[@]}"; do
			for error in "EIO:Input/output error" "ENOSPC:No space left" "ENOMEM:Cannot allocate"; do
				echo old >dest/out
				fails 1 "${error#*:}" traced -e "inject=$call:error=${error%:*}" "${SAVE[@]}" dest/out
				equal "$call $(ls -A dest) $(cat dest/out)" "$call out old"
			done
			rm dest/out
			[[ $call != renameat2 ]] || continue
			fails 1 "vcpio: dest/out: " traced -e "inject=$call:error=EIO" "${SAVE[@]}" dest/out
			equal "$call $(ls -A dest)" "$call "
		done
	}
	sample_tree
	mkdir dest
	by_write_and_cp check
}

# bats test_tags=long
@test "a kill at any call leaves the file wholly old or new, and the next run tidies up" {
	check() {
		for call in "${CALLS[@]}" unlinkat; do
			cp old out
			fails 137 "" traced -e "inject=$call:signal=KILL" "${SAVE[@]}" out
			cmp -s out old || cmp out new
			[[ $call == linkat || $call == renameat2 || $call == *when=2 || $call == unlinkat ]] || nothing_left_in .
			"${SAVE[@]}" out
			nothing_left_in .
		done
	}
	sample_tree
	vcpio write tree -o new
	echo old >old
	by_write_and_cp check
}

@test "two writers at once leave one whole archive" {
	check() {
		for _ in {1..10}; do
			vcpio write -q --force other -o out 3>&- &
			"${SAVE[@]}" out -q --force
			wait $!
			cmp -s out tree.cpio || cmp out other.cpio
		done
		nothing_left_in .
	}
	for name in tree other; do
		sample_tree $name
		vcpio write $name -o $name.cpio
	done
	by_write_and_cp check
}

# Makes known/imageN and known/kernelN, which belong together, and N/vmlinuz for the latter.
make_pairs() {
	local n
	mkdir known
	for n; do
		random_file "tree$n/data" 100000
		vcpio write -q "tree$n" -o "known/image$n"
		mkdir "$n"
		kernels bzimage "6.$n" >"$n/vmlinuz"
		cp "$n/vmlinuz" "known/kernel$n"
	done
}

# stage_pair N [PREFIX...]
stage_pair() {
	"${@:2}" vcpio stage -q --no-compat-tail --backup "known/image$1" -o disk/boot/initrd \
		--kernel "$1/vmlinuz" --entry disk/boot/entries
}

known_as() {
	local sum
	sum=$(md5sum)
	md5sum known/* | awk -v sum="${sum%% *}" '$1 == sum { print substr($2, 7) }'
}

by_kernel() { cat "disk$1"; }
by_grub() { grub-fstest "$LOGS/disk.img" cat "$1"; }

# boots READER [old-]: prints the kernel and the image of the entry, or of its fallback.
boots() {
	local path
	{ "$1" "/boot/entries/${2:-}vcpio-boot-initrd.conf" 2>/dev/null || true; } | awk '/^(linux|initrd) / { print $2 }' |
		while read -r path; do "$1" "$path" | known_as; done | xargs
}

start_at_pair_2() {
	rm -rf disk/boot
	mkdir disk/boot
	stage_pair 1
	stage_pair 2
}

# at_each_call CALLS INJECTION CHECK: stages pair 3 over pair 2, until no such call is left.
at_each_call() {
	local call step
	for call in $1; do
		for ((step = 1; ; step++)); do
			start_at_pair_2
			BEFORE=$(cd disk/boot && find . -type f | sort | xargs md5sum) STATUS=0
			SAID=$(IS_JUDGED=1 stage_pair 3 traced -e "trace=$call" -e "inject=$call:$2:when=$step" 2>&1) || STATUS=$?
			((STATUS != 0)) || break
			echo "at $call $step"
			"$3"
		done
		((step > 1))
	done
}

is_at_pair_3() {
	equal "$(boots by_kernel), $(boots by_grub)" "kernel3 image3, kernel3 image3"
	equal "$(boots by_kernel old-), $(boots by_grub old-)" "kernel2 image2, kernel2 image2"
	equal "$(known_as <disk/boot/initrd) $(known_as <disk/boot/initrd.old)" "image3 image2"
	equal "$(find disk/boot -name '*vcpio-[it]*')" ""
}

# survives_kills TYPE
survives_kills() {
	check() {
		equal "$STATUS" 137
		for reader in by_kernel by_grub; do
			[[ $(boots "$reader") == "kernel2 image2" ]] || equal "$(boots "$reader")" "kernel3 image3"
			case $(boots "$reader" old-) in
			"" | "kernel1 image1") equal "$(boots "$reader")" "kernel2 image2" ;;
			*) equal "$(boots "$reader" old-)" "kernel2 image2" ;;
			esac
		done
		contains "$(known_as <disk/boot/initrd) $(known_as <disk/boot/initrd.old)" image2
		stage_pair 3
		is_at_pair_3
	}
	make_pairs 1 2 3
	own_disk "$1"
	at_each_call "fsync linkat renameat2 syncfs unlinkat" signal=KILL check
	is_at_pair_3
}

# bats test_tags=slow
@test "on XFS, a kill at any call of stage leaves each entry a kernel and an image that belong together" {
	survives_kills xfs
}

# bats test_tags=slow
@test "on Btrfs, a kill at any call of stage leaves each entry a kernel and an image that belong together" {
	survives_kills btrfs
}

# bats test_tags=long
@test "a failure at any call of stage takes back all that it did, the backup too" {
	check() {
		equal "$STATUS" 1
		contains "$SAID" "Input/output error"
		if [[ $SAID == *"is staged, but"* ]]; then
			equal "$(boots by_kernel)" "kernel3 image3"
		else
			equal "$(cd disk/boot && find . -type f | sort | xargs md5sum)" "$BEFORE"
		fi
	}
	needs_root
	make_pairs 1 2 3
	mkdir disk
	mount -t tmpfs none disk
	at_each_call "fsync linkat renameat2 syncfs" error=EIO check
}

# Stops where the entry boots pair 3 by the interim name.
interrupted_on_tmpfs() {
	needs_root
	make_pairs 1 2 3
	mkdir disk
	mount -t tmpfs none disk
	start_at_pair_2
	fails 137 "" stage_pair 3 traced -e inject=syncfs:signal=KILL:when=4
	grep -q interim disk/boot/entries/*
}

# bats test_tags=long
@test "when taking back fails too, stage stops at a pair that belongs together" {
	needs_root
	make_pairs 1 2 3
	own_disk xfs
	start_at_pair_2
	fails 1 "is partly staged" stage_pair 3 traced -e inject=syncfs:error=EIO:when=2+
	equal "$(boots by_kernel)" "kernel2 image2"
	start_at_pair_2
	fails 1 "is partly staged" stage_pair 3 \
		traced -P "$PWD/disk/boot" -e inject=renameat2:error=EIO -e inject=ioctl:error=EIO
	equal "$(boots by_kernel)" "kernel2 image2"
}

@test "after an interruption, a full disk or another folder of entries removes nothing" {
	interrupted_on_tmpfs
	before=$(md5sum disk/boot/initrd*)
	fails 1 "an interrupted stage has left this, and disk/boot/other/vcpio-boot-initrd.conf does not tell" \
		vcpio stage known/image3 -o disk/boot/initrd --kernel 3/vmlinuz --entry disk/boot/other
	find disk -name ".vcpio-tmp-*" -delete
	mount -o "remount,size=$(($(df --output=used disk | tail -1) + 16))k" disk
	fails 1 "the entry boots disk/boot/initrd.vcpio-interim, so disk/boot/initrd may be removed" stage_pair 3
	equal "$(md5sum disk/boot/initrd*)" "$before"
	rm disk/boot/initrd
	stage_pair 3
	equal "$(boots by_kernel) $(known_as <disk/boot/initrd.old)" "kernel3 image3 image2"
}

@test "an image that is missing does not come back beside the old kernel" {
	needs_root
	make_pairs 1 2 3
	mkdir disk
	mount -t tmpfs none disk
	start_at_pair_2
	rm disk/boot/initrd
	fails 137 "" stage_pair 3 traced -e inject=syncfs:signal=KILL
	[[ ! -e disk/boot/initrd ]]
}

# bats test_tags=long
@test "stages that run at once take turns" {
	needs_root
	make_pairs 1 2 3
	mkdir disk
	mount -t tmpfs none disk
	start_at_pair_2
	stage_pair 3 traced -e trace=renameat2 -e inject=renameat2:delay_exit=500ms:when=3 3>&- &
	eventually cmp -s disk/boot/initrd known/image3
	stage_pair 1
	wait $!
	equal "$(boots by_kernel) $(known_as <disk/boot/initrd.old)" "kernel1 image1 image3"
	nothing_left_in disk
}

# bats test_tags=guest
@test "on FAT, a cut after any write leaves whole files, and entries whose two belong together" {
	needs_root
	make_pairs 1 2 3 4
	busybox_tree tree
	mv known [1-4] tree
	cp "$SCRATCH/bin/meanwhile.so" tree
	guest_script tree/init <<-'END'
		export PATH=/opt:/bin
		mount -t proc none /proc
		mount -t devtmpfs none /dev
		for module in /modules/*; do insmod $module; done
		mount -t vfat /dev/vda /tmp
		cd /tmp/boot
		set -e
		mark() { echo "$1" | /opt/dd of=/dev/vda bs=512 seek=4096 oflag=direct conv=sync 2>/dev/null; }
		returned() { mark "$1" && dd if=/known/kernel1 of=../other conv=fsync 2>/dev/null; }
		stage() {
			vcpio stage -q --no-compat-tail /known/image$1 -o initrd --kernel /$1/vmlinuz --entry entries $2 $3
		}
		stage 1 --dry-run && sync && mark "dry run"
		vcpio write -q /known/image1 -o plain && returned write
		vcpio write -q /known/image2 -o plain && returned write
		vcpio cp -q /known/image3 plain && returned cp
		for n in 1 2; do MEANWHILE=sync LD_PRELOAD=/meanwhile.so vcpio write -q /known/image$n -o synced && returned "write, and a sync"; done
		for n in 1 2 3; do stage $n --backup && returned stage; done
		dd if=/dev/zero of=../filler bs=512 count=$(($(stat -f -c '%a' .) - 300)) conv=fsync 2>/dev/null
		stage 4 && returned "stage with room for two"
		ls -A . entries | xargs echo left:
	END
	guest_list "" /bin/dd >list
	vcpio write tree list -o image
	mkfs.vfat -s 1 -C fat.img 2048
	truncate -s +512 fat.img
	mmd -i fat.img ::boot ::boot/entries
	# Free places for names in several sectors, and so many that the kernel need not extend a folder.
	for n in {10..79}; do mcopy -i fat.img /dev/null "::boot/_$n"; done
	mdel -i fat.img ::boot/_1{0,1,2,3} ::boot/_3{0,1,2,3} ::boot/_{50..79}
	for n in {10..39}; do mcopy -i fat.img /dev/null "::boot/entries/_$n"; done
	mdel -i fat.img '::boot/entries/_*'
	cp fat.img before.img
	touch log
	console=$(boot image -drive "if=virtio,driver=blklogwrites,file.filename=fat.img,log.filename=log,log-super-update-interval=1")
	echo "$console"
	contains "$console" "left:"
	[[ $console != *vcpio-[it]* ]]
	diff -u - <(cuts log before.img tree/known) <<-END
		# dry run
		plain: image1
		# write
		plain: image2
		# write
		plain: image3
		# cp
		synced: image1
		# write, and a sync
		synced: image2
		# write, and a sync
		vmlinuz: kernel1
		initrd: image1
		the entry: kernel1 image1
		# stage
		initrd.kernel-kernel2: kernel2
		initrd.old: image1
		the fallback: kernel1 image1
		initrd.vcpio-interim: image2
		the entry: kernel2 image2
		initrd: image2
		initrd.vcpio-interim: none
		# stage
		the fallback: none
		initrd.kernel-kernel3: kernel3
		initrd.old: image2
		the fallback: kernel2 image2
		initrd.vcpio-interim: image3
		the entry: kernel3 image3
		initrd: image3
		initrd.vcpio-interim: none
		vmlinuz: none
		# stage
		vmlinuz: kernel4
		initrd.vcpio-interim: image4
		the entry: kernel4 image4
		initrd: none
		initrd: image4
		initrd.vcpio-interim: none
		initrd.kernel-kernel3: none
		# stage with room for two
	END
}

# fail_each CALL CHECK COMMAND...: fails each CALL in turn, after set_up(). CHECK follows a success.
fail_each() {
	local step
	for ((step = 1; ; step++)); do
		set_up
		if IS_JUDGED=1 traced -e "trace=$1" -e "inject=$1:error=ENOMEM:when=$step" "${@:3}" 2>>said; then
			"$2"
		fi
		grep -q INJECTED "$LOGS/trace" || break
	done
}

# bats test_tags=long
@test "a failed look at the folder of the entries neither skips the entry nor doubles it" {
	set_up() {
		rm -rf disk/boot
		mkdir -p disk/boot
		vcpio stage -q --freeze=never known/image1 -o disk/boot/a-b "${ENTRY[@]}" 1/vmlinuz
		vcpio stage -q --freeze=never known/image1 -o disk/boot/a+b "${ENTRY[@]}" 1/vmlinuz
		rm disk/boot/entries/*-a-b.conf
	}
	check() { equal "$(grep -h ^title disk/boot/entries/*)" "title new"; }
	make_pairs 1
	ENTRY=(--entry disk/boot/entries --kernel)
	fail_each '?access,?faccessat' check vcpio stage -q --freeze=never known/image1 -o disk/boot/a+b \
		--title new "${ENTRY[@]}" 1/vmlinuz
	contains "$(cat said)" "disk/boot/entries: cannot hold the entry: Cannot allocate"
}

@test "a failed look at the backup's name does not make stage write through a symlink" {
	set_up() { cp known/image1 initrd; }
	check() { equal "$(md5sum <other)" "$(md5sum <<<other)"; }
	make_pairs 1 2
	echo other >other
	ln -s other initrd.old
	fail_each %%stat check -P initrd.old vcpio stage --freeze=never --backup known/image2 -o initrd
	contains "$(cat said)" "initrd.old: Cannot allocate"
}

@test "a failed look at /dev/fd does not cost what the file to append to had" {
	set_up() { echo first >out; }
	check() { equal "$(head -c 5 out)" first; }
	sample_tree
	for call in statfs '?readlink,?readlinkat'; do
		fail_each "$call" check sh -c 'exec vcpio write -q tree -o /dev/fd/7 7>>out'
	done
	contains "$(cat said)" "vcpio: /dev/fd/7: Cannot allocate"
}

# bats test_tags=long
@test "a symlink that cannot be read is not left out of the depfile" {
	set_up() { rm -f out out.d; }
	check() { cmp out.d whole.d; }
	mkdir far near lists
	echo data >far/file
	ln -s ../far/file near/file
	echo "file /file $PWD/near/file 644 0 0" >lists/list
	vcpio write -q lists/list -o out --depfile out.d
	mv out.d whole.d
	fail_each '?readlink,?readlinkat' check vcpio write -q lists/list -o out --depfile out.d
	contains "$(cat said)" "memory"
}
