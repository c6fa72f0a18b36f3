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
suite=${2:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/none"

# A private state keeps apt away from the system's lists and locks.
cat >"$work/apt.conf" <<CONF
Dir::State::Lists "$work/lists";
Dir::Cache "$work";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
APT::Install-Recommends "false";
CONF
apt() { apt-get -qq -c "$work/apt.conf" "$@"; }
apt update || echo "$0: some package lists are missing; trying with the rest" >&2

if [ -n "$suite" ]; then
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	[ -n "$mirror" ] || { echo "$0: another release needs a Debian mirror among apt's sources" >&2; exit 1; }
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"
	: >"$work/status" # as if nothing were installed, so that every library comes along
	cat >>"$work/apt.conf" <<CONF
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/none";
Dir::State::Status "$work/status";
CONF
	apt update
fi

apt install --yes --download-only --reinstall \
	ovn-central ovn-host ovn-common openvswitch-switch openvswitch-common >/dev/null
rm -rf "$prefix/root" "${prefix:?}/bin"
for package in "$work"/archives/*.deb; do
	dpkg-deb --extract "$package" "$prefix/root"
done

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
