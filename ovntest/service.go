package ovntest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Service is a load balancer as ovn-kubernetes writes one.
type Service struct {
	// Name is "namespace/name".
	Name string
	// Protocol is tcp, udp or sctp. The default is tcp.
	Protocol string
	// VIPs maps each VIP to its backends, separated by commas.
	VIPs map[string]string
	// Options are the row's options. "reject" is "true" unless given.
	Options map[string]string
	// SelectionFields are hashed to choose a backend.
	SelectionFields []string
	// Switch and Router, if either is set, are the datapaths that it is
	// attached to instead of joining clusterLBGroup.
	Switch, Router string
}

// LoadBalancer returns the name of the Service's row.
func (s Service) LoadBalancer() string {
	return fmt.Sprintf("Service_%s_%s_cluster", s.Name, strings.ToUpper(cmp.Or(s.Protocol, "tcp")))
}

// AddServices writes load balancers to the northbound database. It does not
// wait for them to be installed; see [Node.Sync].
func (n *Node) AddServices(services ...Service) {
	n.t.Helper()
	for batch := range slices.Chunk(services, 5000) {
		operations := []json.RawMessage{quote("OVN_Northbound")}
		members := map[[2]string][]string{} // by the table and name of what holds them
		for i, s := range batch {
			operations = append(operations, s.insert(i))
			holders := [][2]string{{"Logical_Switch", s.Switch}, {"Logical_Router", s.Router}}
			if s.Switch == "" && s.Router == "" {
				holders = [][2]string{{"Load_Balancer_Group", "clusterLBGroup"}}
			}
			for _, holder := range holders {
				members[holder] = append(members[holder], fmt.Sprintf(`["named-uuid","row%d"]`, i))
			}
		}
		for holder, rows := range members {
			if holder[1] != "" {
				operations = append(operations, fmt.Appendf(nil,
					`{"op":"mutate","table":%q,"where":[["name","==",%s]],"mutations":[["load_balancer","insert",["set",[%s]]]]}`,
					holder[0], quote(holder[1]), strings.Join(rows, ",")))
			}
		}
		n.transact(operations)
	}
}

func (n *Node) transact(operations []json.RawMessage) {
	n.t.Helper()
	type result struct {
		Error   string `json:"error"`
		Details string `json:"details"`
		Count   *int   `json:"count"`
	}
	results, err := call[[]result](strings.TrimPrefix(n.NB, "unix:"), "transact", operations)
	if err != nil {
		n.t.Fatalf("ovntest: %v", err)
	}
	for _, r := range results {
		if r.Error != "" {
			n.t.Fatalf("ovntest: %s: %s", r.Error, r.Details)
		} else if r.Count != nil && *r.Count == 0 {
			n.t.Fatalf("ovntest: a Service names a switch or router that does not exist")
		}
	}
}

func (s Service) insert(i int) json.RawMessage {
	options := map[string]string{"reject": "true", "event": "false", "skip_snat": "false"}
	maps.Copy(options, s.Options)
	fields := make([]string, len(s.SelectionFields))
	for j, field := range s.SelectionFields {
		fields[j] = string(quote(field))
	}
	return fmt.Appendf(nil, `{"op":"insert","table":"Load_Balancer","uuid-name":"row%d","row":{`+
		`"name":%s,"protocol":%s,"vips":%s,"options":%s,"external_ids":%s,"selection_fields":["set",[%s]]}}`,
		i, quote(s.LoadBalancer()), quote(cmp.Or(s.Protocol, "tcp")), column(s.VIPs), column(options),
		column(map[string]string{"k8s.ovn.org/kind": "Service", "k8s.ovn.org/owner": s.Name}), strings.Join(fields, ","))
}

func quote(s string) json.RawMessage {
	text, _ := json.Marshal(s) // a string always encodes
	return text
}

func column(values map[string]string) string {
	var pairs []string
	for key, value := range values {
		pairs = append(pairs, fmt.Sprintf("[%s,%s]", quote(key), quote(value)))
	}
	return `["map",[` + strings.Join(pairs, ",") + "]]"
}

// SetBackends replaces the backends of one of a Service's VIPs, without waiting.
func (n *Node) SetBackends(s Service, vip string, backends ...string) {
	n.t.Helper()
	n.NBCtl("set", "Load_Balancer", s.LoadBalancer(), fmt.Sprintf("vips:%q=%q", vip, strings.Join(backends, ",")))
}

// StageStaleReject adds or replaces s, so that the databases have its backends
// and the bridge still rejects it, as in Red Hat bug 2111619: the VIPs are installed
// empty, then gain their backends while ovn-controller is paused.
// Resume([Controller]) heals it.
func (n *Node) StageStaleReject(s Service) {
	n.t.Helper()
	empty := s
	empty.VIPs = map[string]string{}
	for vip := range s.VIPs {
		empty.VIPs[vip] = ""
	}
	n.NBCtl("--if-exists", "lb-del", s.LoadBalancer())
	n.AddServices(empty)
	n.Sync()
	n.Pause(Controller)
	for vip, backends := range s.VIPs {
		n.SetBackends(s, vip, backends)
	}
	n.NBCtl("--wait=sb", "sync")
}
