#!/bin/sh
# Unpacks Debian's OVN and Open vSwitch into DIR, for OVNVERIFY_OVN_PREFIX.
# It needs no root, installs nothing and starts no service.
#
#   get-ovn.sh DIR          the packages of this machine's release
#   get-ovn.sh DIR SUITE    those of another Debian release, with its own libc
set -eu

if [ $# -lt 1 ] || ! command -v apt-get >/dev/null; then
	echo "usage, on Debian or Ubuntu: $0 DIR [SUITE]" >&2
	echo "elsewhere, install OVN and Open vSwitch with the system's package manager" >&2
	exit 2
fi
mkdir -p "$1"
prefix=$(realpath "$1")
rm -rf "${prefix:?}/bin"
"$(dirname "$0")/get-debian.sh" "$prefix/root" "${2:-}" \
	ovn-central ovn-host ovn-common openvswitch-switch openvswitch-common
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

usr=$prefix/root/usr
triplet=$(uname -m)-linux-gnu
libraries=$usr/lib/$triplet:$prefix/root/lib/$triplet
loader=$(find "$prefix/root" -name 'ld-linux*.so.*' -type f | head -n 1)
mkdir "$work/bin"
for program in "$usr"/bin/ovn-* "$usr"/bin/ovs* "$usr"/sbin/ovsdb-server "$usr"/lib/openvswitch-switch/ovs-vswitchd; do
	if [ -n "$loader" ]; then
		command="exec '$loader' --library-path '$libraries' '$program'"
	else
		command="LD_LIBRARY_PATH='$libraries' exec '$program'"
	fi
	printf '#!/bin/sh\n%s "$@"\n' "$command" >"$work/bin/${program##*/}"
done
chmod +x "$work"/bin/*
ln -sfn root/usr/share "$prefix/share"
mv "$work/bin" "$prefix/bin" # last, since make takes it as the sign of success
"$prefix/bin/ovn-controller" --version | head -n 1
