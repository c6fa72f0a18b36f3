#!/bin/sh
# Installs the plugin from dist/ with krew, into a folder of its own, and runs it through kubectl.
#
#   test-dist.sh KREW KUBECTL
set -eu
KREW_ROOT=$(mktemp -d)
export KREW_ROOT KREW_NO_UPGRADE_CHECK=1
trap 'rm -rf "$KREW_ROOT"' EXIT
PATH=$KREW_ROOT/bin:$PATH

(cd dist && sha256sum --check SHA256SUMS)
# Krew checks the archive against the manifest's checksum.
"$1" install --manifest dist/krew/ovnverify.yaml --archive "dist/ovnverify_$(go env GOOS)_$(go env GOARCH).tar.gz"
"$2" ovnverify version | grep '^kubectl ovnverify version v'
"$2" ovnverify check --help | grep '^  kubectl ovnverify check \[flags\]'
"$2" ovnverify demo | grep '^BROKEN'
