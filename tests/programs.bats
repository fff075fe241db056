#!/usr/bin/env bats
# The program and library lines. What they bring is started by the real loader, in a chroot.
# shellcheck disable=SC2016 # $ORIGIN and $LIB are for the loader

load common
load installed

@test "a program starts with its loader, its libraries and the symlinks on the way, and nothing else" {
	small_root
	library "$LIBS"/libb.so.1.2 -Wl,-soname,libb.so.1
	ln -s libb.so.1.2 "root$LIBS/libb.so.1"
	library "$LIBS"/liba.so "root$LIBS/libb.so.1"
	library "$LIBS"/libunused.so
	program /opt/real/tool "root$LIBS/liba.so"
	mkdir root/etc/alternatives
	ln -s /opt/real/tool root/etc/alternatives/tool
	ln -s /etc/alternatives/tool root/usr/sbin/tool
	unpack --program tool
	equal "$(files_in guest '*')" "ld-linux-x86-64.so.2 liba.so libb.so.1.2 libc.so.6 tool"
	for path in /sbin/tool /usr/sbin/tool; do starts $path "$LIBS/libb.so.1.2 $LIBS/liba.so ran"; done
}

@test "this machine's programs are found by PATH, in sbin and by a relative path" {
	needs_root
	mkdir tools guest
	cp /usr/bin/echo tools/mine
	cp /usr/bin/echo here
	echo 'program mine mkfs.xfs ./here' >list
	PATH=$PWD/tools:${PATH//sbin/none} vcpio write -q list -o image
	bsdtar -xpf image -C guest
	equal "$(chroot guest "$PWD/tools/mine" a; chroot guest "$PWD/here" b)" $'a\nb'
	contains "$(chroot guest /sbin/mkfs.xfs -V)" "mkfs.xfs version"
	fails 1 "list:1: mine is not in /" vcpio list list
}

@test "RPATH is inherited, RUNPATH is not, and either comes before the system's folders" {
	small_root
	for folder in /opt/private $LIBS; do library "$folder/libb.so"; done
	library /opt/private/liba.so root/opt/private/libb.so
	program /bin/old root/opt/private/liba.so -Wl,--disable-new-dtags,-rpath,/opt/private
	program /bin/new root/opt/private/liba.so -Wl,--enable-new-dtags,-rpath,/opt/private
	unpack --program old
	starts /bin/old "/opt/private/libb.so /opt/private/liba.so ran"
	unpack --program new
	starts /bin/new "$LIBS/libb.so /opt/private/liba.so ran"
	equal "$(files_in guest/opt '*')" liba.so
}

@test "ORIGIN and LIB are expanded, and the program starts without /proc" {
	small_root
	library /opt/app/lib/x86_64-linux-gnu/deep/libb.so
	library /opt/app/lib/x86_64-linux-gnu/liba.so root/opt/app/lib/*/deep/libb.so -Wl,-rpath,'${ORIGIN}/deep'
	program /opt/app/bin/run root/opt/app/lib/*/liba.so -Wl,-rpath,'/opt/$PLATFORM:$ORIGIN/../$LIB'
	ln -s /opt/app/bin/run root/bin/run
	unpack --program run
	starts /bin/run "/opt/app/lib/x86_64-linux-gnu/deep/libb.so /opt/app/lib/x86_64-linux-gnu/liba.so ran"
}

@test "a private library does not take the place of the system's for another program" {
	small_root
	for folder in /opt/app $LIBS; do library "$folder/liba.so"; done
	program /opt/app/private root/opt/app/liba.so -Wl,-rpath,'$ORIGIN'
	program /bin/plain root/opt/app/liba.so
	unpack --program /opt/app/private --program plain 2>warnings
	starts /bin/plain "$LIBS/liba.so ran"
	starts /opt/app/private "$LIBS/liba.so ran"
	equal "$(cat warnings)" "vcpio: warning: --program: until the guest mounts /proc, /opt/app/private gets $LIBS/liba.so instead of its own /opt/app/liba.so"
}

@test "two libraries that need one name in the loader's folders are warned of" {
	small_root
	for name in a b; do
		library /opt/$name/libp.so
		program /opt/$name/run root/opt/$name/libp.so -Wl,-rpath,'$ORIGIN'
	done
	unpack --program /opt/a/run 2>warnings
	equal "$(cat warnings)" ""
	unpack --program /opt/a/run --program /opt/b/run 2>warnings
	contains "$(cat warnings)" "/opt/b/run gets /opt/a/libp.so instead of its own /opt/b/libp.so"
	library "$LIBS"/libp.so
	text_file root/etc/ld.so.conf /opt/a
	program /bin/fixed root/opt/a/libp.so -Wl,-rpath,"$LIBS"
	program /bin/cached root/opt/a/libp.so
	unpack --program fixed --program cached 2>warnings
	contains "$(cat warnings)" "cached gets $LIBS/libp.so instead of /opt/a/libp.so, since the guest has no ld.so.cache"
	unpack --program cached --program fixed 2>warnings
	contains "$(cat warnings)" "fixed needs $LIBS/libp.so, but --program has made that lead to /opt/a/libp.so"
}

@test "an override holds under both of its names, where the sources split what the sysroot merges" {
	small_root
	library /mine/libq.so
	library "$LIBS"/libq.so
	program /usr/bin/tool "root$LIBS/libq.so"
	mkdir -p overlay/lib/firmware "overlay$LIBS"
	cp root/mine/libq.so "overlay$LIBS/"
	unpack --program tool overlay
	starts /bin/tool "/mine/libq.so ran"
	text_file overlay/bin/tool mine
	equal "$(vcpio cat --sysroot root --program tool overlay usr/bin/tool 2>&1)" mine
}

@test "a named program that an image or busybox overrides is warned of" {
	small_root
	program /usr/bin/tool
	text_file base/usr/bin/tool other
	pack base >base.cpio
	unpack --program tool base.cpio 2>warnings
	equal "$(cat warnings)" "vcpio: warning: --program tool is overridden by /usr/bin/tool of base.cpio; to override that instead, name the program in a later list"
	text_file applets/bin/busybox other
	ln -s busybox applets/bin/tool
	unpack --program tool applets 2>warnings
	contains "$(cat warnings)" "--program tool is overridden by /bin/busybox of applets"
}

@test "a library line takes a program's plug-ins, and patterns" {
	small_root
	library /opt/app/libapp.so
	for name in one two; do library /opt/app/$name.plug root/opt/app/libapp.so; done
	program /bin/app root/opt/app/libapp.so -Wl,-rpath,/opt/app
	for names in '/opt/app/*.plug' 'one.plug /opt/app/two.plug'; do
		unpack --program app - <<<"library $names"
		equal "$(files_in guest/opt '*')" "libapp.so one.plug two.plug"
	done
	fails 1 "one.plug needs libapp.so, which is not in" vcpio list --sysroot root - <<<'library /opt/app/*.plug'
	fails 1 "/opt/app is a folder; name its libraries" vcpio list --sysroot root - <<<'library /opt/app'
	fails 1 "/opt/*.so is missing inside" vcpio list --sysroot root - <<<'library /opt/*.so'
}

@test "a path that cannot be used says why" {
	needs_root
	small_root
	text_file root/bin/plain text
	fails 1 "/bin/plain is not executable" vcpio list --sysroot root --program ./bin/plain
	fails 1 "is looked for inside the sysroot; name it as /bin/plain" vcpio list --sysroot root --program "$PWD/root/bin/plain"
	chmod 700 root
	fails 1 "root/bin/plain: Permission denied" as_user vcpio list --program root/bin/plain
}

@test "staging a private program over its own image adds it once" {
	small_root
	program /opt/tool
	ln -s /opt/tool root/usr/sbin/
	chmod 700 root/usr/sbin
	sample_tree
	vcpio write -q tree -o image
	echo 'program /usr/sbin/tool' >list
	for run in 1 2; do
		vcpio stage -q --freeze=never --sysroot root image list -o image
		cp image $run
	done
	cmp 1 2
	equal "$(stat -c %a image)" 600
}

@test "a library that only ld.so.conf leads to is found without a cache" {
	small_root
	printf '# comment\r\ninclude ld.so.conf.d/*.conf /etc/ld.so.conf\r\n' >root/etc/ld.so.conf
	text_file root/etc/ld.so.conf.d/a.conf $'/missing\n  /opt/first/ # note'
	text_file root/etc/ld.so.conf.d/b.conf /opt/second
	for folder in /opt/first /opt/second $LIBS; do library "$folder/liba.so"; done
	program /bin/tool root/opt/first/liba.so
	unpack --program tool
	starts /bin/tool "/opt/first/liba.so ran"
}

@test "a library of another class or machine is passed over, as is glibc-hwcaps" {
	small_root
	mkdir -p root/opt/{32,arm}
	library "$LIBS"/liba.so
	library "$LIBS"/glibc-hwcaps/x86-64-v2/liba.so
	as --32 /dev/null -o empty.o
	ld -m elf_i386 -shared empty.o -o root/opt/32/liba.so
	cp "root$LIBS/liba.so" root/opt/arm/
	printf '\267' | dd of=root/opt/arm/liba.so bs=1 seek=18 conv=notrunc status=none
	program /bin/tool "root$LIBS/liba.so" -Wl,-rpath,/opt/32:/opt/arm
	unpack --program tool
	starts /bin/tool "$LIBS/liba.so ran"
	rm "root$LIBS/liba.so"
	fails 1 "/usr/lib, except for another machine" vcpio list --sysroot root --program tool
}

@test "musl's programs start, with its path file and without" {
	export TEST_CC=musl-gcc
	mkdir -p root/{lib,etc}
	cp /lib/ld-musl-x86_64.so.1 root/lib/
	library /usr/local/lib/liba.so
	library /opt/lib/liba.so
	program /bin/tool root/opt/lib/liba.so
	unpack --program tool
	starts /bin/tool "/usr/local/lib/liba.so ran"
	printf '/nowhere\n/opt/lib\n' >root/etc/ld-musl-x86_64.path
	unpack --program tool
	starts /bin/tool "/opt/lib/liba.so ran"
}

@test "unpacked packages that count on a merged /usr start too" {
	small_root
	program /usr/bin/tool
	rm root/{bin,sbin,lib,lib64}
	unpack --program tool
	starts /bin/tool ran
}

@test "a script brings its interpreter, through env too" {
	small_root
	cp /usr/bin/env root/usr/bin/
	program /usr/local/bin/speaker
	script /bin/direct '#! /usr/local/bin/speaker -x'
	script /bin/indirect '#!/usr/bin/env -S -u OLD A=b speaker -x'
	for name in direct indirect; do
		unpack --program $name
		PATH=/usr/sbin:/usr/bin starts /bin/$name ran
	done
	script /bin/lost '#!/usr/bin/env python3'
	fails 1 "lost needs the interpreter python3, which is not in /usr/local/sbin:" vcpio list --sysroot root --program lost
	script /bin/saved $'#!/bin/direct\r'
	fails 1 "saved has a #! line that ends in CRLF" vcpio list --sysroot root --program saved
}

@test "the required entries of .note.dlopen are brought, the recommended ones if installed, and no others" {
	small_root
	for name in second required suggested usual below; do library "$LIBS"/lib$name.so; done
	cat >note.s <<-'EOF'
		.section .note.GNU-stack
		.section .note.dlopen,"a",@note
		.balign 4
		.long 4, 2f - 1f, 0x407c0c0a
		.asciz "FDO"
		1: .ascii "[{\"soname\":[\"libfirst.so\",\"libsecond.so\"],\"priority\":\"required\"},"
		.ascii "{\"description\":\"required\",\"soname\":[\"libsuggested.so\"],\"priority\":\"suggested\"},"
		.ascii "{\"soname\":[\"libnone.so\"],\"priority\":\"recommended\"},{\"soname\":[\"libusual.so\"]},"
		.ascii "{\"soname\":[\"libgood.so\"],\"priority\":\"recommended\"},"
		.asciz "{\"priority\":\"required\",\"soname\":[\"librequired.so\"]}]"
		2: .balign 4
	EOF
	library "$LIBS"/libgood.so "root$LIBS/libbelow.so"
	program /bin/tool note.s

	unpack --program tool
	equal "$(files_in guest 'lib*.so')" "libbelow.so libgood.so librequired.so libsecond.so libusual.so"
	rm "root$LIBS/libsecond.so"
	fails 1 "tool needs libfirst.so, which is not in" vcpio list --sysroot root --program tool
}

@test "a library line brings what dlopen would load" {
	small_root
	library "$LIBS"/libb.so
	library "$LIBS"/liba.so "root$LIBS/libb.so"
	library /opt/plugin.so
	printf 'library liba.so /opt/plugin.so\noptional library libnone.so\n' >list
	unpack list
	equal "$(files_in guest '*.so')" "liba.so libb.so plugin.so"
	fails 1 "(standard input):1: libnone.so is not in" vcpio list --sysroot root - <<<'library libnone.so'
	rm "root$LIBS/libb.so"
	fails 1 "liba.so needs libb.so, which is not in" vcpio list --sysroot root - <<<'optional library liba.so'
}

@test "what is missing is an error that gives the chain, and the old image stays" {
	small_root
	library "$LIBS"/libb.so
	library "$LIBS"/liba.so "root$LIBS/libb.so"
	program /bin/tool "root$LIBS/liba.so"
	script /bin/wrapper '#!/bin/tool'
	printf '# first\noptional program none wrapper\n' >list
	unpack list
	cp image before
	rm "root$LIBS/libb.so"
	fails 1 "list:2: wrapper needs the interpreter /bin/tool, which needs liba.so, which needs libb.so, which is not in /lib/x86_64-linux-gnu:$LIBS:/lib:/usr/lib" \
		vcpio write --sysroot root list -o image
	cmp image before
	fails 1 "--program: none is not in /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin inside $PWD/root" \
		vcpio list --sysroot root --program none
	fails 1 "--program: /etc has no programs" vcpio list --sysroot root --program /etc
	fails 1 "--sysroot: list: is not a directory" vcpio list --sysroot list --program tool
	fails 2 "--sysroot=: expected a directory" vcpio list --sysroot '' --program tool
}

@test "cycles of libraries, scripts and symlinks end" {
	small_root
	cp /usr/bin/env root/usr/bin/
	library "$LIBS"/libb.so
	library "$LIBS"/liba.so "root$LIBS/libb.so"
	library "$LIBS"/libb.so "root$LIBS/liba.so"
	program /bin/tool "root$LIBS/liba.so"
	unpack --program tool
	equal "$(files_in guest 'lib?.so')" "liba.so libb.so"
	script /bin/self '#!/bin/self'
	fails 1 "is the sixth script in a row" vcpio list --sysroot root --program self
	script /bin/self '#!/usr/bin/env self'
	fails 1 "start each other for ever" vcpio list --sysroot root --program self
	ln -s loop root/bin/loop
	fails 1 "/bin/loop is missing" vcpio list --sysroot root --program /bin/loop
}

@test "a damaged program or library is named" {
	small_root
	library "$LIBS"/liba.so
	program /bin/tool "root$LIBS/liba.so"
	cp "root$LIBS/liba.so" whole
	head -c 3000 whole >"root$LIBS/liba.so"
	fails 1 "tool needs liba.so, which is an ELF file that is cut short (/lib/x86_64-linux-gnu/liba.so)" \
		vcpio list --sysroot root --program tool
	echo 'INPUT(libb.so)' >"root$LIBS/liba.so"
	fails 1 "tool needs liba.so, which is not an ELF file" vcpio list --sysroot root --program tool
	table=$(readelf -lW root/bin/tool | awk '$1 == "DYNAMIC" { print $2 }')
	printf '\377\377\377' | dd of=root/bin/tool bs=1 seek=$((table + 8)) conv=notrunc status=none
	fails 1 "tool is a damaged ELF file" vcpio list --sysroot root --program tool
}

@test "lines of the same list and later sources override what is brought, and earlier ones do not" {
	small_root
	program /usr/bin/tool
	for name in before after; do text_file $name/usr/bin/tool $name; done
	echo 'program tool' >list
	equal "$(vcpio cat --sysroot root list after bin/tool)" after
	equal "$(vcpio cat --sysroot root --program tool before bin/tool)" before
	vcpio cat --sysroot root before list bin/tool | cmp - root/usr/bin/tool
	echo 'file /usr/bin/tool after/usr/bin/tool 755 0 0' >>list
	equal "$(vcpio cat --sysroot root list bin/tool)" after
	unpack --program tool --exclude 'libc.so*'
	equal "$(files_in guest '*')" "ld-linux-x86-64.so.2 tool"
}

@test "a program starts whether the other sources have a merged /usr or not" {
	small_root
	program /usr/bin/tool
	mkdir -p split/{bin,lib,lib64} merged/usr/{bin,lib}
	pack split >split.cpio
	for source in split split.cpio; do
		unpack --program tool $source
		for path in /bin/tool /usr/bin/tool; do starts $path ran; done
		equal "$(stat -c %h guest/bin/tool)" 2
	done
	# The other way round, where a symlink of the sysroot would come to lead to itself.
	rm root/{bin,lib}
	mkdir -p root/bin root/lib/x86_64-linux-gnu
	ln -s /usr/bin/tool root/bin/
	ln -s "$LIBS"/{libc.so.6,ld-linux-x86-64.so.2} root/lib/x86_64-linux-gnu/
	ln -s usr/{bin,lib} merged/
	unpack --program /bin/tool merged
	starts /bin/tool ran
	text_file blocked/usr file
	fails 1 "--program: /bin/tool lies below what is not a folder (usr, from blocked)" \
		vcpio list --sysroot root --program /bin/tool blocked
}

@test "optional skips what is missing, and variables name programs" {
	small_root
	for name in a b; do program /bin/$name; done
	text_file there here
	printf 'OPTIONAL Program ${SOME} none ${NONE}\r\noptional file /gone gone 644 0 0\r\noptional tree /t there/x\r\n' >list
	printf 'optional file /there there 644 0 0\noptional dir /d 755 0 0\n' >>list
	SOME='a b' NONE='' unpack list
	equal "$(files_in guest '[abgt]*')" "a b there"
	[[ -d guest/d ]]
	fails 1 "list:1: the variable SOME is not set" vcpio list list
	fails 1 "expected another line behind optional" vcpio list - <<<optional
	fails 1 "expected: module NAME..." vcpio list - <<<'module # none'
}

@test "a location that leaves the sysroot through a symlink is warned of" {
	small_root
	text_file outside text
	printf 'file /ld root/lib64/ld-linux-x86-64.so.2 755 0 0\nfile /c root/lib/x86_64-linux-gnu/libc.so.6 755 0 0\n' >list
	printf 'file /o outside 644 0 0\nfile /p root/../outside 644 0 0\n' >>list
	vcpio write -q --sysroot root list -o image 2>warnings
	equal "$(cat warnings)" "vcpio: warning: list:1: root/lib64/ld-linux-x86-64.so.2 leaves the sysroot through a symlink, and leads to this machine's $LIBS/ld-linux-x86-64.so.2"
}

@test "a private program or folder makes the archive private, and list tells the locations" {
	small_root
	program /opt/tool
	unpack --program /opt/tool
	equal "$(stat -c %a image)" 644
	equal "$(field opt/tool .location --sysroot root --program /opt/tool)" "$PWD/root/opt/tool"
	equal "$(field opt .location --sysroot root --program /opt/tool) $(field opt/tool .location image)" "null null"
	equal "$(field opt/tool .location image root)" "$PWD/root/opt/tool"
	vcpio verify --sysroot root --program /opt/tool image 2>/dev/null | grep 'matches the sources'
	for private in root/opt root/opt/tool; do
		rm image
		chmod 700 $private
		unpack --program /opt/tool
		equal "$(stat -c %a image)" 600
		chmod 755 $private
	done
}

@test "a mount follows a rebuilt program, a new library, and one that appears earlier" {
	small_root
	program /bin/tool
	printf 'program tool\noptional program later\noptional file /late late 644 0 0\n' >list
	mounted --sysroot root list
	is_current() { vcpio write --sysroot root list -q -o - | cmp - "$A"; }
	is_current
	library "$LIBS"/liba.so
	program /bin/tool "root$LIBS/liba.so" -Wl,-rpath,/opt/early
	contains "$(names_in "$A")" "${LIBS#/}/liba.so"
	library /opt/early/liba.so
	contains "$(names_in "$A")" opt/early/liba.so
	program /sbin/later
	contains "$(names_in "$A")" sbin/later
	text_file late text
	is_current
	generation=$(state .generation)
	touch root/bin/unrelated
	is_current
	equal "$(state .generation)" "$generation"
	rm "root$LIBS/liba.so" root/opt/early/liba.so
	fails 1 "Input/output error" cat "$A"
	contains "$(state .error)" "list:1: tool needs liba.so, which is not in"
	program /bin/tool
	is_current
}

@test "verify warns of a library that /init or its interpreter lacks, in raw and compressed images" {
	small_root
	text_file root/etc/ld.so.conf /opt/lib
	library /opt/lib/liba.so
	program /bin/sh root/opt/lib/liba.so
	script /init '#!/bin/sh'
	for compress in "" --compress=zstd; do
		vcpio write -q --sysroot root --program /init $compress -o image
		vcpio verify --strict image
		vcpio write -q root $compress -o image
		fails 1 "/init needs the interpreter /bin/sh, which needs liba.so, which is not in /lib/x86_64-linux-gnu:" \
			vcpio verify --strict image
	done
	needs_root
	ldconfig -r root
	equal "$(chroot root /init | xargs)" "/opt/lib/liba.so ran"
	for compress in "" --compress=zstd; do
		vcpio write -q root $compress -o image
		vcpio verify --strict image
	done
}

@test "verify warns of a loader or a library for another machine, and of a command that env lacks" {
	small_root
	cp /usr/bin/env root/usr/bin/
	program /init
	for file in libc.so.6 ld-linux-x86-64.so.2; do
		printf '\267' | dd of="root$LIBS/$file" bs=1 seek=18 conv=notrunc status=none
		vcpio write -q root -o "$file.cpio"
		cp "$LIBS/$file" "root$LIBS/"
	done
	fails 1 "/init needs libc.so.6, which is not in /lib/x86_64-linux-gnu:$LIBS:/lib:/usr/lib, except for another machine" \
		vcpio verify --strict libc.so.6.cpio
	fails 1 "which is not an ELF file for the same machine" vcpio verify --strict ld-linux-x86-64.so.2.cpio
	script /init '#!/usr/bin/env bash'
	vcpio write -q root -o image
	fails 1 "/init needs the interpreter bash, which is not in" vcpio verify --strict image
}

@test "a read of a program that fails is an error, and costs it no library" {
	small_root
	library "$LIBS"/libnoted.so
	json='[{\"soname\":[\"libnoted.so\"],\"priority\":\"required\"}]'
	printf '.section .note.dlopen,"a",@note\n.balign 4\n.long 4, 2f - 1f, 0x407c0c0a\n.asciz "FDO"\n1: .asciz "%s"\n2: .balign 4\n' \
		"$json" | as --noexecstack -o note.o
	program /bin/run note.o
	list=(vcpio list --sysroot root --program run)
	traced -P "$PWD/root/usr/bin/run" -e trace=pread64 "${list[@]}" | grep libnoted.so
	for read in $(seq "$(grep -c pread64 "$LOGS/trace")"); do
		fails 1 run traced -P "$PWD/root/usr/bin/run" -e "inject=pread64:error=EIO:when=$read" "${list[@]}"
	done
}
