#!/bin/sh
# A CNI plugin that plugs a pod into the logical port NAMESPACE_NAME, which must exist. Named loopback, it does nothing.
set -eu
PATH=/usr/sbin:/usr/bin
if [ "$CNI_COMMAND" != ADD ] || [ "${0##*/}" = loopback ]; then
	echo '{"cniVersion": "1.0.0", "supportedVersions": ["0.3.1", "1.0.0"]}'
	exit
fi
# ip has its path throughout, or busybox would run its own.
argument() { echo "$CNI_ARGS" | tr ';' '\n' | sed -n "s/^$1=//p"; }
port=$(argument K8S_POD_NAMESPACE)_$(argument K8S_POD_NAME)
addresses=$(ovn-nbctl lsp-get-addresses "$port")
mac=${addresses% *} ip=${addresses#* }
/usr/bin/ip link delete "$port" 2>/dev/null || true # of an earlier try
/usr/bin/ip link add "$port" up type veth peer name eth0 address "$mac" netns "${CNI_NETNS##*/}"
/usr/bin/ip -netns "${CNI_NETNS##*/}" -batch - <<COMMANDS
link set eth0 up
address add $ip/24 dev eth0
route add default via ${ip%.*}.1
COMMANDS
ovs-vsctl --may-exist add-port br-int "$port" -- set Interface "$port" "external_ids:iface-id=$port"
cat <<RESULT
{"cniVersion": "1.0.0", "interfaces": [{"name": "eth0", "sandbox": "$CNI_NETNS"}],
 "ips": [{"interface": 0, "address": "$ip/24"}]}
RESULT
