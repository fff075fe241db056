#!/usr/bin/env bats
# The package line. The real dpkg, rpm and pacman install small packages into ./root.
# shellcheck disable=SC2016 # the scripts are for other shells

load common
load installed

MANAGERS=(dpkg rpm pacman)

# use MANAGER: starts a new ./root.
use() {
	needs_root
	MANAGER=$1
	rm -rf root files
	small_root
	mkdir -p root/var/lib/{dpkg,pacman} files
}

in_dpkg() { dpkg --root="$PWD/root" --log=/dev/null --force-depends "$@" >/dev/null; }
in_rpm() { rpm --root "$PWD/root" --dbpath /usr/lib/sysimage/rpm --nodeps "$@"; }
in_pacman() {
	pacman --config /dev/null --root root --dbpath root/var/lib/pacman --logfile /dev/null --noconfirm -dd "$@" >/dev/null
}

install_by_dpkg() {
	mkdir -p files/DEBIAN
	printf '%s\n' "Package: $1" "Version: $VERSION" "Architecture: ${ARCH:-amd64}" "Maintainer: none" \
		"Description: none" "${@:2}" >files/DEBIAN/control
	[[ ! -d files/etc ]] || find files/etc -type f -printf '/etc/%P\n' >files/DEBIAN/conffiles
	dpkg-deb -Znone -b files package.deb >/dev/null
	in_dpkg -i package.deb
}

install_by_rpm() {
	local lines=("${@:2}")
	lines=("${lines[@]/#Depends:/Requires:}")
	{
		printf '%s\n' "Name: $1" "Version: $VERSION" "Release: 1" "Summary: none" "License: none" "AutoReqProv: no" \
			"${lines[@]}" %description %install "cp -a $PWD/files/. %{buildroot}" %files
		find files -mindepth 1 \( -type d -printf '%%dir ' -o -name README -printf '%%doc ' -o -true \) -printf '"/%P"\n'
	} >package.spec
	rpmbuild --quiet -bb --target "${ARCH:-x86_64}" -D "_topdir $PWD/rpm" -D "_dbpath $PWD/rpm/db" -D '_rpmfilename package.rpm' \
		-D '__os_install_post %nil' -D '_build_id_links none' package.spec >/dev/null
	in_rpm --install --force --ignorearch rpm/RPMS/package.rpm
}

install_by_pacman() {
	printf '%s\n' "pkgname = $1" "pkgver = $VERSION-1" "arch = any" "${@:2}" |
		sed 's/^Depends:/depend =/; s/^Provides:/provides =/; s/^Recommends:/optdepend =/' >files/.PKGINFO
	(cd files && bsdtar -cf ../package.pkg.tar -- .PKGINFO *)
	in_pacman -U package.pkg.tar
}

# package NAME [FIELD...]: installs ./files, and /opt/NAME.mark. The fields are as dpkg has them.
package() {
	local VERSION=${VERSION:-1}
	text_file "files/opt/$1${ARCH:+-$ARCH}.mark" "$1"
	"install_by_$MANAGER" "$@"
	rm -r files
}

# holding PATH...: for the next package.
holding() {
	local path
	for path; do text_file "files$path" "$path"; done
}

# brings PACKAGES SOURCE...: by their marks.
brings() {
	unpack "${@:2}"
	equal "$MANAGER: $(files_in guest '*.mark' | sed 's/\.mark//g')" "$MANAGER: $1"
}

# has PATH...: besides the marks, these are all the files and symlinks below the folders of ./guest.
has() {
	equal "$(find guest -mindepth 2 ! -type d ! -name '*.mark' -printf '/%P\n' | sort)" "$(printf '%s\n' "$@" | sort)"
}

# bats test_tags=long
@test "a package brings its files and what they need, but no documentation and no neighbours" {
	for manager in "${MANAGERS[@]}"; do
		use "$manager"
		library "$LIBS/liba.so"
		program /usr/bin/tool "root$LIBS/liba.so"
		mkdir -p files/usr/bin files/var/lib/empty
		mv root/usr/bin/tool files/usr/bin
		holding '/usr/share/tool/a b' /etc/tool.conf /usr/share/{doc/tool/a,man/man1/a.1,info/a,locale/de/a.mo}
		package tool
		touch root/usr/share/tool/other root/var/lib/empty/other
		brings tool --package tool
		starts /bin/tool "$LIBS/liba.so ran"
		equal "$(cd guest && find etc usr/share var -type f -o -empty | sort)" $'etc/tool.conf\nusr/share/tool/a b\nvar/lib/empty'
	done
}

# bats test_tags=long
@test "hard dependencies are followed, through virtual names and circles, and recommendations are not" {
	for manager in "${MANAGERS[@]}"; do
		use "$manager"
		package top 'Depends: middle' 'Recommends: extra'
		package middle 'Depends: virtual'
		package bottom 'Provides: virtual' 'Depends: top'
		package extra 'Depends: absent'
		package other
		brings "bottom middle top" --package top
		brings "bottom middle top" --package virtual
		echo 'package extra other' >list
		COLUMNS=20 brings "extra other" list
	done
}

@test "dpkg's choices bring what is installed of them, and a real name goes before a virtual one" {
	use dpkg
	for name in early second third real; do package $name 'Multi-Arch: allowed'; done
	package stand-in 'Provides: real (= 1)'
	package top 'Pre-Depends: early (>= 1)' 'Depends: first | second:any (>= 1) | third, real'
	brings "early real second third top" --package top
}

# bats test_tags=long
@test "rpm's dependencies on files and expressions are followed, and those of its scripts are not" {
	use rpm
	holding /usr/bin/needed
	package owner
	package module 'Provides: perl(A::B) = 2'
	for name in second condition script; do package $name; done
	holding /opt/README
	package top 'Requires: /usr/bin/needed' 'Requires: ((perl(A::B) >= 1 or first) and (second if condition))' 'Requires(post): script'
	brings "module owner second top" --package top
	has /usr/bin/needed
}

@test "pacman's dependencies may have versions" {
	use pacman
	package library 'provides = liba.so=1-64'
	package other
	package top 'depend = liba.so=1-64' 'depend = other>=1'
	COLUMNS=30 brings "library other top" --package top
}

# bats test_tags=long
@test "a plain name is the system's own architecture, and a dependency is that of its package" {
	use dpkg
	in_dpkg --add-architecture arm64
	package dpkg
	for arch in amd64 arm64; do
		ARCH=$arch package library 'Multi-Arch: same'
		ARCH=$arch package top 'Multi-Arch: same' 'Depends: library'
	done
	ARCH=arm64 package foreign
	brings "library-amd64 top-amd64" --package top
	brings "library-arm64 top-arm64" --package top:arm64
	brings foreign-arm64 --package foreign
	fails 1 "the package top:i386 is not installed" vcpio list --sysroot root --package top:i386
	use rpm
	package rpm
	for arch in x86_64 i686; do ARCH=$arch package library; done
	brings library-x86_64 --package library
	brings library-i686 --package library.i686
}

@test "a diverted file comes under both names, and a file that was never unpacked or is removed is skipped" {
	use dpkg
	dpkg-divert --root "$PWD/root" --quiet --no-rename --package wrapper --divert /opt/tool.real /opt/tool
	dpkg-divert --root "$PWD/root" --quiet --no-rename --local --divert /opt/moved /opt/local
	holding /opt/{tool,local,removed,unwanted}
	echo "path-exclude /opt/unwanted" >.dpkg.cfg
	HOME=$PWD package tool
	text_file files/opt/tool wrapped
	package wrapper
	rm root/opt/removed
	brings tool --package tool
	has /opt/{tool,tool.real,moved}
	equal "$(cat guest/opt/tool{,.real})" $'wrapped\n/opt/tool'
	brings wrapper --package wrapper
	has /opt/tool
	rm root/var/lib/dpkg/info/tool.list
	fails 1 "dpkg has lost the list of the files of tool; reinstall it" vcpio list --sysroot root --package tool
}

# bats test_tags=long
@test "a name that is not installed is an error unless it is optional, and is never an option or a pattern" {
	echo 'optional package absent tool' >list
	for manager in "${MANAGERS[@]}"; do
		use "$manager"
		fails 1 "there is no database of dpkg, rpm or pacman" vcpio list --sysroot root --package tool
		brings "" list
		package tool
		brings tool list
		for name in absent --help -a 'to*' '$(touch ran)' '%(touch ran)'; do
			fails 1 "the package $name is not installed inside $PWD/root" vcpio list --sysroot root --package="$name"
		done
	done
	use dpkg
	holding /etc/tool.conf
	package tool
	in_dpkg --remove tool
	fails 1 "only its configuration is left" vcpio list --sysroot root --package tool
	brings "" list
}

@test "a manager that is missing or fails is named, even for an optional package" {
	echo 'optional package tool' >list
	use rpm
	package tool
	fails 1 "needs the program rpm; install it" env PATH=/none "$SCRATCH/real/vcpio" list --sysroot root list
	mv root '100%'
	fails 1 "rpm cannot read a database with % in its path" vcpio list --sysroot '100%' list
	use dpkg
	echo damaged >root/var/lib/dpkg/status
	fails 1 "dpkg-query failed with status 2: dpkg-query: error: parsing file" vcpio list --sysroot root list
}

@test "the alternatives that lead to a package's files come with it" {
	use dpkg
	holding /usr/bin/{mawk,mawk-helper} /usr/share/man/mawk.1
	package mawk
	holding /usr/bin/vim
	package vim
	choose() { update-alternatives --root "$PWD/root" --log /log --quiet --install "$@"; }
	choose /usr/bin/awk awk /usr/bin/mawk 5 --slave /usr/bin/helper helper /usr/bin/mawk-helper \
		--slave /usr/share/man/awk.1 awk.1 /usr/share/man/mawk.1
	choose /usr/bin/editor editor /usr/bin/vim 5
	brings mawk --package mawk
	has /usr/bin/{awk,helper,mawk,mawk-helper} /etc/alternatives/{awk,helper}
	equal "$(readlink guest/usr/bin/awk guest/etc/alternatives/awk | xargs)" "/etc/alternatives/awk /usr/bin/mawk"
}

@test "Python's compiled modules come with their sources, and those of other packages do not" {
	use dpkg
	holding /opt/{mine,excluded}.py
	package mine
	touch root/opt/other.py
	mkdir root/opt/__pycache__
	touch root/opt/__pycache__/{mine,excluded,other,gone}.cpython-311{,.opt-1}.pyc
	brings mine --package mine --exclude opt/excluded.py
	has /opt/mine.py /opt/__pycache__/mine.cpython-311.pyc
}

@test "the installed system's accounts and mounts stay out, and locales come only by name" {
	use dpkg
	holding /etc/{passwd,shadow,fstab,os-release} /{dev,proc,run,tmp,var/log}/file /usr/lib/locale/{C.utf8,de_DE}/LC_CTYPE
	ln -s /dev/null files/etc/masked
	ln -s nowhere files/etc/dangling
	package base
	package top 'Depends: base'
	text_file guest-layer/etc/passwd guest
	echo 'package top' >list
	brings "base top" guest-layer list
	has /etc/{passwd,os-release,masked,dangling} /usr/lib/locale/C.utf8/LC_CTYPE
	equal "$(cat guest/etc/passwd) $(cd guest && echo *)" "guest etc lib opt usr var"
	brings "base top" list --package base
	test -f guest/usr/lib/locale/de_DE/LC_CTYPE
}

@test "a file that the user may not read fails a package that is named, and is left out of a dependency" {
	for manager in "${MANAGERS[@]}"; do
		use "$manager"
		holding /opt/secret /opt/closed/inner
		package base
		package top 'Depends: base'
		chmod go= root/opt/{secret,closed}
		fails 1 ", which you may not read; run as root, or leave it out with --exclude" \
			as_user vcpio list --sysroot root --package base
		as_user vcpio list --sysroot root --package base --exclude opt/secret --exclude opt/closed >names
		grep -q base.mark names
		as_user vcpio list --sysroot root --package top 2>warnings >names
		grep -q base.mark names
		equal "$(sort warnings)" "$(printf 'vcpio: warning: --package: top needs base, whose /opt/%s is left out, since you may not read it\n' closed/inner secret)"
	done
}

# bats test_tags=long
@test "at most two programs are run, however many packages there are" {
	for manager in "${MANAGERS[@]}"; do
		use "$manager"
		for name in a b c; do package "p$name" "Depends: q$name" && package "q$name"; done
		traced -e trace=execve -z "$SCRATCH/real/vcpio" list --sysroot root --package pa --package pb --package pc >names
		equal "$(grep -c '\.mark' names)" 6
		(($(grep -c execve "$LOGS/trace") <= 3))
	done
}

# bats test_tags=long
@test "a mount and a depfile follow an upgrade, and rest otherwise" {
	printf 'package tool\noptional package later\n' >list
	for manager in "${MANAGERS[@]}"; do
		use "$manager"
		package tool
		mkdir -p root/usr/share/{new,later} out
		vcpio write -q --sysroot root list -o out/image --depfile out/rule
		printf 'out/image:\n\tfalse\ninclude out/rule\n' >Makefile
		make -q out/image
		mounted --sysroot root list
		before=$(stat -c %i "$A")
		vcpio list --sysroot root list >/dev/null
		equal "$manager $(stat -c %i "$A")" "$manager $before"
		make -q out/image
		holding /usr/share/later/file
		package later
		exits 1 make -q out/image
		contains "$(names_in "$A")" usr/share/later/file
		holding /usr/share/new/file
		VERSION=2 package tool
		contains "$(names_in "$A")" usr/share/new/file
		stop
	done
}

# bats test_tags=long
@test "this machine's python3 has multiprocessing and its compiled modules, and its perl has its library" {
	needs_root
	vcpio extract --package python3 --package perl -C guest
	mkdir guest/{dev,dev/shm,tmp}
	cp -a /dev/{null,urandom} guest/dev
	equal "$(timeout 60 chroot guest /usr/bin/python3 -c '
import multiprocessing, sqlite3, ssl
with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, -2]))')" "[1, 2]"
	contains "$(chroot guest /usr/bin/python3 -Bv -c 'import tomllib' 2>&1)" ".pyc matches /usr/lib/python3"
	equal "$(chroot guest /usr/bin/perl -e 'use strict; use Digest::SHA "sha1_hex"; print sha1_hex ""')" "$(sha1sum </dev/null | cut -c-40)"
	test ! -e guest/usr/share/doc
}
