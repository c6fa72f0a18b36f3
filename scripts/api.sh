#!/bin/sh
# Compares the exported API with the last release's, or records it.
#
#   api.sh check|write APIDIFF
set -eu
module=github.com/ovnverify/ovnverify
baseline=testdata/api.apidiff

if [ "$1" = write ]; then
	GOFLAGS="$(go env GOFLAGS) -trimpath" "$2" -m -w "$baseline" "$module"
	exit
fi
broken=$("$2" -m -incompatible "$baseline" "$module" 2>&1 | grep -v '^Ignoring internal package' || true)
if [ -n "$broken" ]; then
	printf 'The exported API is not compatible with the last release:\n%s\n' "$broken" >&2
	exit 1
fi
echo "The exported API is compatible with the last release."
