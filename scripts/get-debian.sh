#!/bin/sh
# Unpacks Debian's packages, and what they depend on, into DIR.
# It needs no root, installs nothing and starts no service.
#
#   get-debian.sh DIR '' PACKAGE...       those of this machine's release
#   get-debian.sh DIR SUITE PACKAGE...    those of another Debian release, with its own libc
set -eu

if [ $# -lt 3 ] || ! command -v apt-get >/dev/null; then
	echo "usage, on Debian or Ubuntu: $0 DIR SUITE PACKAGE..." >&2
	exit 2
fi
tree=${1%/}
suite=$2
shift 2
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

apt install --yes --download-only --reinstall "$@" >/dev/null
rm -rf "$tree" "$tree.partial"
mkdir -p "$tree.partial"
for package in "$work"/archives/*.deb; do
	dpkg-deb --extract "$package" "$tree.partial"
done
mv "$tree.partial" "$tree" # last, since make takes it as the sign of success
