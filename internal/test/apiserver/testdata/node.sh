# Makes the guest the node worker2. Open vSwitch and OVN's databases run on the host, and ovn-controller in a pod.
hostname worker2
echo '127.0.0.1 localhost' >/etc/hosts
echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
touch /etc/resolv.conf
mkdir -p /dev/pts /dev/shm /run/openvswitch /var/log/ovn /var/log/openvswitch
mount -t devpts pts /dev/pts
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs lib /var/lib # the kubelet cannot measure an initramfs
mount --make-rshared /
ip address add 192.0.2.2/24 dev eth0
ip link set eth0 up

ln -s openvswitch /run/ovn
daemon() { "$@" --detach --no-chdir -vconsole:err -vsyslog:off; }
database() { daemon ovsdb-server "/etc/$1.db" --remote="punix:/run/ovn/$1.sock" --unixctl="/run/ovn/$1.ctl"; }
ovsdb-tool create /etc/ovnsb_db.db /usr/share/ovn/ovn-sb.ovsschema
ovsdb-tool create /etc/db.db /usr/share/openvswitch/vswitch.ovsschema
database ovnnb_db
database ovnsb_db
database db
daemon ovn-northd --pidfile
ovs-vsctl --no-wait init -- add-br br-int -- set-fail-mode br-int secure -- set Open_vSwitch . \
	external_ids:system-id=worker2 external_ids:hostname=worker2 external_ids:ovn-monitor-all=true \
	external_ids:ovn-remote=unix:/var/run/ovn/ovnsb_db.sock \
	external_ids:ovn-encap-type=geneve external_ids:ovn-encap-ip=192.0.2.2
daemon ovs-vswitchd --pidfile

mkdir -p /etc/cni/net.d
echo '{"cniVersion": "1.0.0", "name": "ovn", "plugins": [{"type": "ovn"}]}' >/etc/cni/net.d/ovn.conflist
cat >/etc/containerd.toml <<CONF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/base:latest"
disable_apparmor = true
cni.bin_dir = "/opt/cni"
CONF
export GOGC=400
containerd --config /etc/containerd.toml --log-level warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.5; done
for image in /images/*; do ctr --namespace k8s.io images import "$image"; done

# It lets anyone in, which only the test can be: its network has nothing else.
cat >/etc/kubelet.yaml <<CONF
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
runtimeRequestTimeout: 15m
imageMinimumGCAge: 24h
cgroupsPerQOS: false # looking after them takes much of an emulated processor
enforceNodeAllocatable: []
CONF
kubelet --config /etc/kubelet.yaml --kubeconfig /etc/kubeconfig --node-ip 192.0.2.2 --housekeeping-interval 5m
