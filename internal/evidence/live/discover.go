package live

import (
	"cmp"
	"context"
	"iter"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A centralDB says how one of OVN's two databases is usually found.
type centralDB struct{ short, socket, tool, port string }

var central = map[string]centralDB{
	tables.NorthboundDB: {"NB", "ovnnb_db.sock", "ovn-nbctl", "6641"},
	tables.SouthboundDB: {"SB", "ovnsb_db.sock", "ovn-sbctl", "6642"},
}

// usualFolders hold OVN's sockets in the pods and on the hosts of
// ovn-kubernetes, OpenShift, Kube-OVN and OpenStack.
var usualFolders = []string{"ovn", "ovn-ic", "openvswitch"}

// microOVN has that snap's sockets: Open vSwitch's in switch, and OVN's in ovn
// or, in early revisions, in central and chassis.
const microOVN = "/var/snap/microovn/common/run"

// roots lists where the node's files may be: here, under /host in a node's debug pod, or under the root of
// process 1 in a pod's debug container, which has none of the pod's mounts but shares a process namespace.
func (l *Live) roots() []string {
	roots := []string{l.Root, l.Root + "/host"}
	ours, _ := os.Stat(l.Root + "/")
	if theirs, err := os.Stat(l.Root + "/proc/1/root/"); err == nil && !os.SameFile(ours, theirs) {
		roots = append(roots, l.Root+"/proc/1/root")
	}
	return roots
}

// runFolders lists where /var/run may be. Under another root, it can be a link that leads back into ours.
func (l *Live) runFolders() (folders []string) {
	for _, root := range l.roots() {
		folders = append(folders, root+"/var/run", root+"/run")
	}
	return folders
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil || os.IsPermission(err)
}

func isPath(bridge string) bool { return strings.ContainsAny(bridge, "/:") }

// getenv reads this process's variables, which say nothing of another machine.
func (l *Live) getenv(name string) string {
	if l.Remote != nil {
		return ""
	}
	return os.Getenv(name)
}

// named returns the address that the user gave, by option or by variable.
func (l *Live) named(database string) string {
	switch database {
	case tables.NorthboundDB:
		return cmp.Or(l.NB, l.getenv("OVN_NB_DB"))
	case tables.SouthboundDB:
		return cmp.Or(l.SB, l.getenv("OVN_SB_DB"))
	}
	isFolder := filepath.IsAbs(l.OVS) && filepath.Ext(l.OVS) == "" // all that can be told from afar
	if l.Remote == nil {
		info, err := os.Stat(l.OVS)
		isFolder = err == nil && info.IsDir()
	}
	if isFolder {
		return "unix:" + filepath.Join(l.OVS, "db.sock")
	}
	return l.OVS
}

// absolute finds a relative socket that is not in the working folder in a run
// folder, where OVN's tools look for it.
func (l *Live) absolute(address string) string {
	endpoints, err := ovsdb.ParseAddress(address)
	if err != nil {
		return address
	}
	list := make([]string, len(endpoints))
	for i, e := range endpoints {
		if l.Remote == nil && e.Method == "unix" && !filepath.IsAbs(e.Target) && !exists(e.Target) {
			e.Target = l.inRunFolder(e.Target)
		}
		list[i] = e.String()
	}
	return strings.Join(list, ",")
}

// inRunFolder returns socket unchanged if no run folder has it.
func (l *Live) inRunFolder(socket string) string {
	for _, folder := range []string{l.usualSwitchFolder(), cmp.Or(l.getenv("OVN_RUNDIR"), l.runFolders()[0]+"/ovn")} {
		if path := filepath.Join(folder, socket); exists(path) {
			return path
		}
	}
	return socket
}

// switchFolder returns the folder of Open vSwitch's sockets.
func (l *Live) switchFolder() string {
	endpoints, err := ovsdb.ParseAddress(l.absolute(l.named(tables.LocalDB)))
	if err == nil && endpoints[0].Method == "unix" {
		return filepath.Dir(endpoints[0].Target)
	}
	return l.usualSwitchFolder()
}

func (l *Live) usualSwitchFolder() string {
	if folder := l.getenv("OVS_RUNDIR"); folder != "" {
		return folder
	}
	var folders []string
	for _, run := range l.runFolders() {
		folders = append(folders, run+"/openvswitch")
	}
	for _, folder := range append(folders, l.Root+microOVN+"/switch") {
		if l.Remote == nil && slices.ContainsFunc([]string{folder + "/db.sock", folder + "/br-int.mgmt"}, exists) {
			return folder
		}
	}
	return l.runFolders()[0] + "/openvswitch"
}

// BridgeSocket returns the path of a bridge's management socket.
func (l *Live) BridgeSocket(bridge string) string {
	if isPath(bridge) {
		return strings.TrimPrefix(bridge, "unix:")
	}
	return filepath.Join(l.switchFolder(), bridge+".mgmt")
}

// candidates yields where a database may be, the likeliest first. Some may be empty.
func (l *Live) candidates(ctx context.Context, database string, local func() (localdb.DB, error)) iter.Seq[string] {
	return func(yield func(string) bool) {
		db, isCentral := central[database]
		if !isCentral && l.Remote != nil {
			yield("unix:db.sock") // ovsdb-client looks in the node's OVS_RUNDIR
			return
		} else if !isCentral {
			yield("unix:" + filepath.Join(l.switchFolder(), "db.sock"))
			return
		}
		if l.Remote != nil && !yield(l.Remote.DefaultAddress(ctx, db.tool)) {
			return
		}
		for _, address := range l.localSockets(db) {
			if !yield(address) {
				return
			}
		}
		// A node without a database of its own knows only the southbound address.
		node, err := local()
		controllers := node.Southbound(l.Chassis)
		switch {
		case err != nil:
		case database == tables.SouthboundDB && yield(controllers):
			yield(l.kubeOVN(db))
		case database == tables.NorthboundDB && yield(l.kubeOVN(db)):
			yield(northboundBeside(controllers))
		}
	}
}

func (l *Live) localSockets(db centralDB) (addresses []string) {
	if l.Remote != nil {
		return []string{"unix:" + db.socket} // beside Open vSwitch's, as on a kind node
	}
	var folders []string
	own := l.getenv("OVN_RUNDIR")
	if own != "" {
		folders = append(folders, own)
	}
	if l.OVS != "" || l.getenv("OVS_RUNDIR") != "" {
		folders = append(folders, l.switchFolder())
	}
	// A sandbox that sets OVN_RUNDIR must never be checked against the host's databases.
	for _, run := range l.runFolders() {
		for _, folder := range usualFolders {
			if own == "" {
				folders = append(folders, run+"/"+folder)
			}
		}
	}
	if own == "" && exists(l.Root+microOVN) {
		folders = append(folders, l.Root+microOVN+"/ovn", l.Root+microOVN+"/central", l.Root+microOVN+"/chassis")
	}
	for _, folder := range folders {
		addresses = append(addresses, "unix:"+filepath.Join(folder, db.socket))
	}
	return addresses
}

// kubeOVN reads the variables that Kube-OVN's start scripts do.
func (l *Live) kubeOVN(db centralDB) string {
	if address := l.getenv("OVN_" + db.short + "_ADDR"); address != "" {
		return address
	}
	method := "tcp:"
	if l.getenv("ENABLE_SSL") == "true" {
		method = "ssl:"
	}
	port := cmp.Or(l.getenv("OVN_"+db.short+"_SERVICE_PORT"), db.port)
	var list []string
	hosts := cmp.Or(l.getenv("OVN_DB_IPS"), l.getenv("OVN_"+db.short+"_SERVICE_HOST"))
	for host := range strings.FieldsSeq(strings.ReplaceAll(hosts, ",", " ")) {
		list = append(list, method+net.JoinHostPort(host, port))
	}
	return strings.Join(list, ",")
}

// northboundBeside follows the convention that the northbound server listens
// one port below the southbound one.
func northboundBeside(southbound string) string {
	endpoints, _ := ovsdb.ParseAddress(southbound) // a bad address suggests nothing
	var list []string
	for _, e := range endpoints {
		switch text := e.String(); {
		case e.Method == "unix" && strings.HasSuffix(text, "ovnsb_db.sock"):
			list = append(list, strings.TrimSuffix(text, "ovnsb_db.sock")+"ovnnb_db.sock")
		case strings.HasSuffix(text, ":6642"), strings.HasSuffix(text, ":9642"):
			list = append(list, strings.TrimSuffix(text, "2")+"1")
		}
	}
	return strings.Join(list, ",")
}
