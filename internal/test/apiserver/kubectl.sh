#!/bin/sh
# The real kubectl, for the cluster in this folder. The API server authorises
# "exec" and "logs" as ever, and then finds no kubelet; that step is done here.
dir=$(dirname "$(readlink -f "$0")")
export KUBECONFIG="$dir/kubeconfig" KUBECACHEDIR="$dir/cache" KUBERC=off
case " $* " in
*" exec "*) verb=exec ;;
*" logs "*) verb=logs ;;
*) exec "$dir/real-kubectl" "$@" ;;
esac
said=$("$dir/real-kubectl" "$@" 2>&1 </dev/null)
case $said in
*"no preferred addresses"*) ;;
*) echo "$said" >&2; exit 1 ;;
esac
for word; do
	shift
	[ "$word" != -- ] || break
	[ ! -f "$dir/$word.$verb" ] || kubelet=$dir/$word.$verb
done
exec sh "${kubelet:?no node has this pod}" "$@"
