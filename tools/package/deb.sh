#!/usr/bin/env bash
# Builds the Debian package, which holds the tarball's tree under /usr.
#
# usage: deb.sh TARBALL CONTROL DEB
set -euo pipefail
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tar -xzf "$1" -C "$work"
tree=$(echo "$work"/commtrace-*)
version=${tree##*/commtrace-}
package=$work/debian/commtrace
mkdir -p "$package/DEBIAN"
mv "$tree" "$package/usr"
cp "$package"/usr/share/doc/commtrace/{NOTICE,copyright}

# Only the benchmark and the parallel converter need an MPI. dpkg-shlibdeps refuses to start without debian/control.
touch "$work/debian/control"
needs=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 --ignore-missing-info \
    -dDepends "$package"/usr/{bin/commtrace,lib/libcommtrace.so} -dRecommends "$package"/usr/bin/*)

{
    cat "$2"
    echo "Version: $version"
    echo "Architecture: $(dpkg --print-architecture)"
    echo "Installed-Size: $(du -sk --apparent-size "$package/usr" | cut -f1)"
    sed -E 's/^shlibs:(\w+)=/\1: /' <<<"$needs"
} >"$package/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$package" "$3" >/dev/null
