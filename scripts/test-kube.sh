#!/bin/sh
# Has a real kube-apiserver, on loopback, accept the manifests and answer the
# pod query of "ovnverify cluster". No kubelet runs, so the pod stays pending.
#
#   test-kube.sh DIR    DIR/bin has the programs, or micromamba puts them there
set -eu
[ -x "$1/bin/kube-apiserver" ] || micromamba create -qy -p "$1" -c conda-forge kubernetes-server kubernetes-client etcd
PATH=$1/bin:$PATH
work=$(mktemp -d)
servers=
trap 'kill -KILL $servers 2>/dev/null; wait; rm -rf "$work"' EXIT
port=${OVNVERIFY_KUBE_PORT:-16443}

go build -o "$work/ovnverify" ./cmd/ovnverify
openssl genrsa -out "$work/accounts.key" 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >"$work/tokens"
store=http://127.0.0.1:$((port + 1))
etcd --data-dir "$work/etcd" --listen-client-urls "$store" --advertise-client-urls "$store" \
	--listen-peer-urls "http://127.0.0.1:$((port + 2))" >"$work/etcd.log" 2>&1 &
servers=$!
kube-apiserver --etcd-servers "$store" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
	--endpoint-reconciler-type none --cert-dir "$work" --token-auth-file "$work/tokens" --authorization-mode RBAC \
	--service-account-issuer ovnverify --service-account-key-file "$work/accounts.key" \
	--service-account-signing-key-file "$work/accounts.key" --service-cluster-ip-range 10.96.0.0/24 \
	--disable-admission-plugins ServiceAccount >"$work/apiserver.log" 2>&1 &
servers="$servers $!"

export KUBECONFIG="$work/kubeconfig" KUBECACHEDIR="$work/cache"
{
	kubectl config set-cluster test --server "https://127.0.0.1:$port" --certificate-authority "$work/apiserver.crt"
	kubectl config set-credentials admin --token "$token"
	kubectl config set-context test --cluster test --user admin
	kubectl config use-context test
} >/dev/null
tries=0
until kubectl get --raw /readyz >/dev/null 2>&1; do
	[ $((tries += 1)) -lt 120 ] || { tail "$work/apiserver.log" >&2; exit 1; }
	sleep 1
done

for platform in ovn-kubernetes openshift; do
	kubectl apply --validate=strict -k "deploy/$platform"
done
kubectl create namespace ovn-kubernetes
kubectl -n ovn-kubernetes run ovnkube-node-1 --image none --labels app=ovnkube-node --overrides '{"spec":{"nodeName":"worker1"}}'
answer=$("$work/ovnverify" cluster --context test 2>&1 || true)
echo "$answer"
echo "$answer" | grep -q 'worker1: its pod ovnkube-node-1 is Pending'
echo "The API server accepted the manifests and answered the pod query."
