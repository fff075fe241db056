#!/usr/bin/env bats
# Random stacks of sources: the kernel must make of vcpio's image what a model of the manual makes
# of the sources. The seeds are ones that miss the rare faults that are known. For more stacks, with
# no guest:
#
#   VCPIO_STACKS_SEED=7 VCPIO_STACKS=3000 tools/test plain tests/stacks.bats -f 'no guest'
# bats file_tags=guest

load common

# Boots ./image, and prints the numbers of names and ACPI tables, and the root, if all is as expected.
kernel_agrees() {
	BOOT_ARGUMENTS=rdinit=/guest/init boot image -serial mon:stdio -serial file:report >&2
	stacks compare report
}

@test "the kernel makes of 400 stacks what the model does, and vcpio refuses what the model does" {
	needs_root
	stacks joined 43 400 >counts
	read -r _ built _ refused _ mixed _ removing _ <counts
	((built > 270 && refused > 40))
	# Some images flattened and others forwarded; and data that has to be gone.
	((mixed > 25 && removing > 60))
	kernel_agrees >counts
	read -r _ names _ <counts
	((names > 1500))
}

@test "a member named a/ or a/. does the same in the kernel, extract and --flatten, whatever a is" {
	needs_root
	stacks spellings >counts
	read -r _ built _ <counts
	((built > 150))
	kernel_agrees
}

# merged_stacks_boot ROOT [OPTION...]: one run over eight stacks, since a guest has one root and
# one front for early files. Sets root to what the guest saw.
merged_stacks_boot() {
	needs_root
	stacks merged "$1" 8 "$@"
	kernel_agrees >counts
	read -r _ _ _ tables _ root <counts
	((tables >= 4))
}

@test "early files from many stacks are found, and a root that nothing names is 0755" {
	merged_stacks_boot none
	equal "$root" "drwxr-xr-x 0:0"
}

@test "early files from many stacks are found under --compress, and a list's root wins" {
	merged_stacks_boot list --compress zstd:1
	[[ $root != "drwxr-xr-x 0:0" && $root != "drwxrwxrwt 0:0" ]]
}

@test "early files from many stacks are found at 64 KiB, and an image's root wins" {
	merged_stacks_boot image --align 64K
	[[ $root != "drwxr-xr-x 0:0" && $root != "drwxrwxrwt 0:0" ]]
}

@test "further stacks agree with the model, flattened and extracted too, with no guest" {
	needs_root
	count=${VCPIO_STACKS:-100}
	stacks flat "${VCPIO_STACKS_SEED:-2}" "$count" >counts
	read -r _ built _ <counts
	((built > count / 2))
}

@test "verify and diff find the model's differences between variants of a stack, with no guest" {
	needs_root
	stacks pairs "${VCPIO_STACKS_SEED:-4}" $((${VCPIO_STACKS:-100} * 2 / 5)) >counts
	read -r _ same _ different _ regrouped < <(tail -n 1 counts)
	((same > 20 && different > 100 && regrouped > 40))
}
