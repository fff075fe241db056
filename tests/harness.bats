#!/usr/bin/env bats
# That a test cannot pass by losing vcpio's exit status.

load common

# bats test_tags=long
@test "a crash fails its test, wherever the shell would drop the status" {
	text_file bin/vcpio $'#!/bin/sh\nkill -SEGV $$'
	chmod +x bin/vcpio
	while read -r body; do
		printf '@test "%s" {\n\t%s\n}\n' $((++count)) "$body"
	done >inner.bats <<-'END'
		equal "$(vcpio list a)" "$(vcpio list b)"
		cmp <(vcpio list a) <(vcpio list b)
		vcpio list a | cat
		env vcpio list a | cat
		equal "$(traced vcpio list a)" ""
		equal "$(exits 1 vcpio list a)" ""
		fails 1 "" vcpio list a
		if vcpio list a; then :; fi
	END
	sed -i "1i load $TOP/tests/common" inner.bats
	mkdir -p scratch/{xfs,btrfs,ext4}
	inner() { env -i "PATH=$PWD/bin:/usr/bin:/bin" "SCRATCH=$PWD/scratch" bats --tap inner.bats 3>&-; }
	equal "$(exits 1 inner | grep -c '^not ok')" 8
	sed -i 's/kill.*/exit 0/' bin/vcpio
	equal "$(exits 1 inner | grep '^not ok' | xargs)" "not ok 6 6 not ok 7 7"
}
