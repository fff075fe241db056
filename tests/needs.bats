#!/usr/bin/env bats
# What is named works: versions, the sources' own programs, and patterns. The real loader judges.
# shellcheck disable=SC2016 # $ORIGIN is for the loader

load common
load installed

# versioned FILE VERSION...: a library that has a function for each version, named like that.
versioned() {
	local version
	make_folder_of "$1"
	for version in "${@:2}"; do echo "$version { global: in_$version; };"; done >versions.map
	for version in "${@:2}"; do echo "void in_$version(void) {}"; done |
		gcc -xc - -shared -fPIC -o "$1" -Wl,-soname,"${1##*/}",--version-script,versions.map
}

# caller FILE VERSION OPTION...: a program that calls that version's function, and prints "ran".
caller() {
	make_folder_of "$1"
	echo "void in_$2(void); int puts(const char *); int main(void) { in_$2(); puts(\"ran\"); }" |
		gcc -xc - -xnone -o "$1" "${@:3}"
}

# own PATH: moves a file from ./root to ./suite.
own() {
	make_folder_of "suite$1"
	mv "root$1" "suite$1"
}

@test "a program that ends a thread brings libgcc_s, and another does not" {
	small_root
	cp -L "$LIBS/libgcc_s.so.1" "root$LIBS/"
	for call in 'pthread_exit(0)' 'pthread_cancel(pthread_self()); pthread_testcancel()'; do
		printf '#include <pthread.h>\n#include <stdio.h>\nint main(void) { puts("ran"); fflush(0); %s; }' "$call" |
			gcc -xc - -o root/bin/threads
		unpack --program threads
		starts /bin/threads ran
	done
	program /bin/plain
	unpack --program plain
	equal "$(files_in guest 'libgcc*')" ""
}

@test "a program whose library a source overrides with an older one is refused, however that is packed" {
	small_root
	versioned "root$LIBS/libv.so" V1 V2
	caller root/bin/new V2 "root$LIBS/libv.so"
	versioned "old$LIBS/libv.so" V1
	vcpio write -q old --compress zstd -o old.zst
	vcpio write -q old -o old.cpio
	tar -C old -czf old.tgz .
	for source in old old.zst old.cpio old.tgz; do
		fails 1 "--program: new is from --program and needs version V2, which /lib/x86_64-linux-gnu/libv.so from $source lacks; name the program in a list" \
			vcpio write --sysroot root --program new $source -o image
		[[ ! -e image ]]
	done
	unpack old.zst - <<<'program new'
	starts /bin/new ran
}

@test "a list that would replace a library which the sources' programs need is refused" {
	small_root
	versioned "root$LIBS/libv.so" V1
	caller root/bin/old V1 "root$LIBS/libv.so"
	cp -a root base
	versioned "base$LIBS/libv.so" V1 V2
	caller base/bin/new V2 "base$LIBS/libv.so"
	vcpio write -q base --compress gzip -o base.gz
	echo 'program old' >list
	for source in base base.gz; do
		fails 1 "/usr/bin/new is from $source and needs version V2, which /lib/x86_64-linux-gnu/libv.so from list lacks" \
			vcpio write --sysroot root $source list -o image
	done
	unpack list base
	for name in old new; do starts /bin/$name ran; done
}

@test "a libc that replaces a source's brings the rest of glibc, and a part that is left is refused" {
	small_root
	program /bin/tool
	cp "$LIBS/libpthread.so.0" "root$LIBS/"
	cp -a root base
	echo 'GLIBC_PRIVATE { global: in_old_glibc; };' >private.map
	echo 'void in_old_glibc(void) {}' | gcc -xc - -shared -fPIC -nostdlib -o "base$LIBS/libc.so.6" -Wl,-soname,libc.so.6,--version-script,private.map
	echo 'void in_old_glibc(void); void *kept = in_old_glibc;' |
		gcc -xc - -xnone -shared -fPIC -nostdlib -o "base$LIBS/libpthread.so.0" -Wl,-soname,libpthread.so.0 "base$LIBS/libc.so.6"
	echo 'void _start(void) { __asm__("syscall" : : "a"(60), "D"(0)); }' |
		gcc -xc - -xnone -nostdlib -o base/bin/ls -Wl,--no-as-needed,-rpath-link,"base$LIBS" "base$LIBS/libpthread.so.0"
	echo 'program tool' >list
	unpack base list
	starts /bin/ls ""
	starts /bin/tool ran
	rm "root$LIBS/libpthread.so.0"
	fails 1 "/usr/bin/ls needs libpthread.so.0, which is from base and needs in_old_glibc, which /lib/x86_64-linux-gnu/libc.so.6 from list lacks" \
		vcpio write --sysroot root base list -o image
	cp "base$LIBS/libpthread.so.0" "guest$LIBS/"
	fails 127 "undefined symbol: in_old_glibc" chroot guest /bin/ls
}

@test "a library that overrides an installed one brings what it needs itself" {
	small_root
	library "$LIBS"/libextra.so
	library "$LIBS"/liba.so "root$LIBS/libextra.so"
	own "$LIBS"/liba.so
	library "$LIBS"/liba.so
	program /bin/tool "root$LIBS/liba.so"
	unpack --program tool suite
	starts /bin/tool "$LIBS/libextra.so $LIBS/liba.so ran"
	rm "root$LIBS/libextra.so"
	fails 1 "tool needs liba.so, which needs libextra.so, which is not in" vcpio list --sysroot root --program tool suite
}

@test "verify starts every program of an image" {
	small_root
	program /init
	versioned "root$LIBS/libv.so" V1 V2
	caller root/bin/new V2 "root$LIBS/libv.so"
	script /usr/share/doc/example '#!/bin/none'
	vcpio write -q root -o image
	vcpio verify --strict image
	versioned "root$LIBS/libv.so" V1
	script /bin/script '#!/bin/none'
	for compress in "" --compress=zstd; do
		vcpio write -q root $compress -o image
		fails 1 "/usr/bin/new needs version V2, which /lib/x86_64-linux-gnu/libv.so lacks" vcpio verify --strict image
		equal "$(vcpio verify --json image | jq -r '.warnings[] | .code + " " + .name' | xargs)" \
			"library-conflict usr/bin/new bad-program usr/bin/script"
	done
}

@test "a program that names a library by ORIGIN starts without /proc" {
	small_root
	for name in a b; do
		library /opt/$name/libo.so -Wl,-soname,'$ORIGIN/libo.so'
		program /opt/$name/run root/opt/$name/libo.so
	done
	unpack --program /opt/a/run - <<<'slink /init /opt/a/run 777 0 0'
	starts /init "/opt/a/libo.so ran"
	vcpio verify --strict image
	unpack --program /opt/a/run --program /opt/b/run 2>warnings
	contains "$(cat warnings)" "/opt/b/run starts only once the guest has mounted /proc"
}

@test "program takes a folder, and a pattern of paths or of names" {
	small_root
	library "$LIBS"/liba.so
	for path in /opt/t/one /opt/t/deep/two /sbin/mkfs.a /bin/mkfs.b /bin/mkfs.a '/bin/[' /bin/other; do program "$path" "root$LIBS/liba.so"; done
	text_file root/opt/t/README text
	ln -s /bin root/opt/t/away
	unpack --program /opt/t
	equal "$(files_in guest/opt '*') $(files_in guest other)" "one two "
	starts /opt/t/deep/two "$LIBS/liba.so ran"
	unpack --program '/opt/t/o*' --program 'mkfs.*' --program '['
	equal "$(cd guest && find opt usr/*bin -type f | LC_ALL=C sort | xargs)" "opt/t/one usr/bin/[ usr/bin/mkfs.b usr/sbin/mkfs.a"
	fails 1 "none* is not in /usr/local/sbin" vcpio list --sysroot root --program 'none*'
	unpack - <<<'optional program none* other'
}

@test "library takes a pattern of names, and a library that only ld.so.cache knows" {
	needs_root
	small_root
	for name in one two; do library "$LIBS"/libnss_$name.so.2; done
	echo 'INPUT(x)' >"root$LIBS/libnss_script.so"
	library /opt/hidden/libnss_three.so.2
	program /bin/tool root/opt/hidden/libnss_three.so.2
	fails 1 "tool needs libnss_three.so.2, which is not in" vcpio list --sysroot root --program tool
	ldconfig -r root /opt/hidden 2>/dev/null
	unpack --program tool
	starts /bin/tool "/opt/hidden/libnss_three.so.2 ran"
	unpack - <<<'library libnss_*'
	equal "$(files_in guest 'libnss*')" "libnss_one.so.2 libnss_three.so.2 libnss_two.so.2"
	fails 1 "libnone* matches no library" vcpio list --sysroot root - <<<'library libnone*'
}

@test "a program gets a library that only the sources have, wherever that is" {
	small_root
	library "$LIBS"/libb.so
	for folder in "$LIBS" /build/out; do
		rm -rf suite
		library "$folder"/liba.so "root$LIBS/libb.so"
		program /bin/tool "root$folder/liba.so"
		own "$folder"/liba.so
		unpack --program tool suite
		starts /bin/tool "$LIBS/libb.so $folder/liba.so ran"
	done
}

@test "with --with-needs, the sources' programs, scripts and plug-ins bring what the sources lack" {
	small_root
	for name in a b c; do library "$LIBS"/lib$name.so; done
	program /bin/interpreter
	program /t/one "root$LIBS"/lib{a,b}.so
	library /t/plug.so "root$LIBS/libc.so"
	library /lib/libb.so
	script /t/script '#!/bin/interpreter'
	script /t/data 'no program'
	for path in /t/{one,plug.so,script,data} /lib/libb.so; do own "$path"; done
	vcpio write -q suite --compress zstd -o suite.zst
	for source in suite suite.zst; do
		unpack --with-needs $source
		starts /t/one "/lib/libb.so $LIBS/liba.so ran"
		starts /t/script ran
		equal "$(files_in guest 'lib?.so')" "liba.so libb.so libc.so"
	done
	unpack suite
	equal "$(files_in guest 'lib*')" libb.so
}

@test "a mount with --with-needs follows a new program, and one that is rebuilt" {
	small_root
	for name in a b; do library "$LIBS"/lib$name.so; done
	text_file suite/data text
	mounted --sysroot root --with-needs suite
	equal "$(names_in "$A" | grep -c lib || true)" 0
	for name in a b; do
		program /one "root$LIBS/lib$name.so"
		own /one
		equal "$(names_in "$A" | grep 'lib.\.so$')" "${LIBS#/}/lib$name.so"
	done
	library "$LIBS"/libb.so
	cp "root$LIBS/libb.so" suite/
	rm "root$LIBS/libb.so"
	vcpio write --sysroot root --with-needs suite -q -o - | cmp - "$A"
}

@test "all missing names are reported at once" {
	small_root
	for name in a b; do library "$LIBS"/lib$name.so; done
	program /bin/tool "root$LIBS"/lib{a,b}.so
	rm "root$LIBS"/lib{a,b}.so
	printf 'program one tool\nlibrary libnone.so\nfirmware blob\nmodule x y\n' >list
	script /t/script '#!/bin/none'
	own /t/script
	exits 1 vcpio list --sysroot root --kver "$KERNEL" --program two --with-needs list suite 2>errors
	for message in 'list:1: one is not in' 'tool needs liba.so' 'tool needs libb.so' '--program: two is not in' \
		'list:2: libnone.so is not in' 'list:3: blob is not in' "list:4: $PWD/${MODULES} is missing" \
		'--with-needs: /t/script needs the interpreter /bin/none'; do
		contains "$(cat errors)" "$message"
	done
}

@test "a suite's own library is used before an installed one, and one of two is never guessed" {
	small_root
	for folder in "$LIBS" /a /b; do library "$folder"/libt.so; done
	program /a/run root/a/libt.so
	for path in /a/{run,libt.so}; do own "$path"; done
	unpack --with-needs suite
	starts /a/run "/a/libt.so ran"
	program /bin/tool root/a/../b/libt.so
	unpack --with-needs --program tool suite 2>warnings
	contains "$(cat warnings)" "a program of the sources gets $LIBS/libt.so instead of /a/libt.so"
	own /b/libt.so
	fails 1 "the sources have both /a/libt.so and /b/libt.so" vcpio list --sysroot root --with-needs suite
}

@test "an --exclude that takes no need away hides no program that would not start" {
	small_root
	library "$LIBS"/liba.so
	program /bin/tool "root$LIBS/liba.so"
	text_file "suite$LIBS/liba.so" junk
	text_file suite/a.o object
	fails 1 "tool needs liba.so, which is not an ELF file" vcpio list --sysroot root --program tool --exclude '*.o' suite
}

# bats test_tags=long
@test "a mount's clients get all of a long file that vcpio has made itself" {
	for number in {1..400}; do module "a_rather_long_name_for_module_$number"; done
	index_modules
	cp "$MODULES/kernel/a_rather_long_name_for_module_1.ko" own.ko
	mounted --kmoddir "$MODULES" --module ./own.ko --module 'a_*_??*'
	vcpio cp -q "$A" copy 2>messages
	cmp "$A" copy
	equal "$(cat messages)" ""
}
