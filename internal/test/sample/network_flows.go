package sample

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Network's tables, beside table 0 and the ingress stages.
const (
	tunnelTable = 20 // where an ingress pipeline outputs to
	firstEgress = 30
	outputTable = 65
)

// The stages of a Network's switches and routers, in the ingress and the egress pipeline.
var (
	switchStages = [2][]string{
		strings.Fields("ls_in_apply_port_sec ls_in_pre_stateful ls_in_acl ls_in_lb ls_in_l2_lkup ls_in_l2_unknown"),
		strings.Fields("ls_out_acl ls_out_apply_port_sec"),
	}
	routerStages = [2][]string{
		strings.Fields("lr_in_admission lr_in_defrag lr_in_dnat lr_in_ip_routing lr_in_policy lr_in_arp_request"),
		strings.Fields("lr_out_snat lr_out_delivery"),
	}
	// defaultActions are those of the stages that do not just go on to the next.
	defaultActions = map[string]string{
		"ls_in_l2_unknown": "drop", "lr_in_ip_routing": "drop", "lr_in_arp_request": "output",
		"ls_out_apply_port_sec": "deliver", "lr_out_delivery": "deliver",
		"ls_in_pre_stateful": "conntrack", "lr_in_defrag": "conntrack",
	}
)

func (w *wiring) stagesOf(datapath string) [2][]string {
	if w.find(datapath)["external_ids:logical-router"] != "" {
		return routerStages
	}
	return switchStages
}

func (w *wiring) table(datapath, stage string) int {
	if number, err := strconv.Atoi(stage); err == nil {
		return number
	}
	stages := w.stagesOf(datapath)
	if i := slices.Index(stages[0], stage); i >= 0 {
		return firstTable + i
	}
	require.Contains(w.tb, stages[1], stage)
	return firstEgress + slices.Index(stages[1], stage)
}

func (w *wiring) addLogical(words []string) {
	pipeline, number := "ingress", w.table(words[0], words[1])-firstTable
	if strings.Contains(words[1], "_out_") {
		pipeline, number = "egress", w.table(words[0], words[1])-firstEgress
	}
	match, actions, _ := strings.Cut(strings.Join(words[3:], " "), " => ")
	r := w.add(w.south, "Logical_Flow", "logical_datapath="+w.find(words[0])["_uuid"], "pipeline="+pipeline,
		fmt.Sprint("table_id=", number), "external_ids:stage-name="+words[1], "priority="+words[2])
	r["match"], r["actions"] = match, actions
}

func (w *wiring) addDefaultFlows(datapath string) {
	stages := w.stagesOf(datapath)
	for _, stage := range slices.Concat(stages[:]...) {
		actions := cmp.Or(defaultActions[stage], "next")
		w.addLogical([]string{datapath, stage, "0", "1", "=>", actions + ";"})
		w.addFlow([]string{datapath, stage, "0", fmt.Sprint("cookie=", w.rows), "=>", actions})
	}
}

// addFlow takes OpenFlow's actions, and these: "next"; "conntrack", in the datapath's own zone; "to:PORT",
// which sets the output port; "output", which ends the ingress pipeline; "deliver", which ends the
// egress one; and "arp". Without a cookie, a flow gets one that no row has.
func (w *wiring) addFlow(words []string) {
	table, key := w.table(words[0], words[1]), w.named[words[0]]["tunnel_key"]
	match, written, _ := strings.Cut(strings.Join(words[3:], " "), " => ")
	if !strings.Contains(match, "cookie=") {
		match += ",cookie=0xffff"
	}
	if key != "" {
		match += ",metadata=" + key
	}
	resubmit := func(table int) string { return fmt.Sprintf("resubmit(,%d)", table) }
	short := map[string]string{
		"next": resubmit(table + 1), "output": resubmit(tunnelTable), "deliver": resubmit(outputTable),
		"conntrack": fmt.Sprintf("ct(table=%d,zone=%s,nat)", table+1, key),
		"arp":       "controller(userdata=00.00.00.00.00.00.00.00)",
	}
	actions := strings.Fields(written)
	for i, action := range actions {
		actions[i] = cmp.Or(short[action], action)
		if port, ok := strings.CutPrefix(action, "to:"); ok {
			actions[i] = "set_field:" + w.find(port)["tunnel_key"] + "->reg15"
		}
	}
	w.printf("table=%d,priority=%s,%s actions=%s", table, words[2], match, strings.Join(actions, ","))
}

func (w *wiring) printf(format string, args ...any) {
	w.flows = append(w.flows, fmt.Sprintf(format, args...))
}

func (w *wiring) addBalancer(words []string) {
	lb := &ovnnb.LoadBalancer{Name: words[1], VIPs: []ovnnb.VIP{ovnnb.ParseVIP(words[1], words[2])}}
	i := slices.IndexFunc(w.intent.Datapaths, func(dp ovnnb.Datapath) bool { return dp.Name == words[0] })
	dp := &w.intent.Datapaths[i]
	w.intent.LoadBalancers, dp.LoadBalancers = append(w.intent.LoadBalancers, lb), append(dp.LoadBalancers, lb)

	stage, id := "ls_in_lb", len(w.intent.LoadBalancers)
	if dp.Router {
		stage = "lr_in_dnat"
	}
	vip := netip.MustParseAddrPort(words[1])
	match := fmt.Sprintf("ct_state=+new+trk,tcp,nw_dst=%s,tp_dst=%d", vip.Addr(), vip.Port())
	w.addFlow([]string{dp.Name, stage, "120", match, "=>", fmt.Sprint("group:", id)})
	group := fmt.Sprintf("group_id=%d,type=select", id)
	for i, backend := range strings.Split(words[2], ",") {
		group += fmt.Sprintf(",bucket=bucket_id:%d,weight:100,actions=ct(commit,table=%d,zone=%s,nat(dst=%s))",
			i, w.table(dp.Name, stage)+1, w.find(dp.Name)["tunnel_key"], backend)
	}
	w.flows = append(w.flows, group)
}

// addPortFlows adds those between the bridge's ports and the pipelines.
func (w *wiring) addPortFlows() {
	keys := map[string]string{}
	for _, dp := range w.south["Datapath_Binding"] {
		keys[dp["_uuid"]] = dp["tunnel_key"]
	}
	enter := func(port row) string {
		return fmt.Sprintf("set_field:%s->metadata,set_field:%s->reg14,resubmit(,%d)",
			keys[port["datapath"]], port["tunnel_key"], firstTable)
	}
	w.printf("table=%d,priority=0 actions=resubmit(,%d)", tunnelTable, firstEgress)
	for _, port := range w.south["Port_Binding"] {
		name, own := port["logical_port"], "priority=100,cookie=0x"+port["_uuid"][:8]
		to := fmt.Sprintf("%s,metadata=%s,reg15=%s", own, keys[port["datapath"]], port["tunnel_key"])
		if peer := w.named[port["options:peer"]]; peer != nil && port["type"]+port["chassis"] != "l3gateway" {
			w.printf("table=%d,%s actions=clone(ct_clear,set_field:0->reg15,set_field:0->in_port,%s)", outputTable, to, enter(peer))
		}
		for _, ifaceName := range slices.Sorted(maps.Keys(w.interfaces)) {
			iface := w.interfaces[ifaceName]
			isCurrent := iface["external_ids:iface-id-ver"] == port["options:iface-id-ver"]
			switch {
			case iface["ofport"] == "0" || !isCurrent:
			case name == iface["external_ids:iface-id"], name == iface["external_ids:ovn-localnet-port"]:
				w.printf("table=0,%s,in_port=%s actions=%s", own, iface["ofport"], enter(port))
				w.printf("table=%d,%s actions=output:%s", outputTable, to, iface["ofport"])
			case port["chassis"] != "" && port["chassis"] == iface["external_ids:ovn-chassis-id"]:
				var setKeys string
				if iface["type"] == "geneve" {
					setKeys = fmt.Sprintf("set_field:%s->tun_id,set_field:%s->tun_metadata0,"+
						"move:NXM_NX_REG14[0..14]->NXM_NX_TUN_METADATA0[16..30],", keys[port["datapath"]], port["tunnel_key"])
				}
				w.printf("table=%d,%s actions=%soutput:%s", tunnelTable, to, setKeys, iface["ofport"])
			}
		}
	}
}

func (w *wiring) keptFlows() []string {
	for _, text := range w.lost {
		before := len(w.flows)
		w.flows = slices.DeleteFunc(w.flows, func(flow string) bool { return strings.Contains(flow, text) })
		require.Less(w.tb, len(w.flows), before, "no flow has %q", text)
	}
	return w.flows
}

// addARPAnswers lets a switch answer for a router port's addresses.
func (w *wiring) addARPAnswers(datapath string, entry portaddr.Entry) {
	for _, ip := range entry.IPs {
		w.addFlow([]string{datapath, "ls_in_l2_lkup", "80", "arp,arp_tpa=" + ip.Addr().String(), "=>",
			fmt.Sprintf("set_field:%s->eth_src,set_field:2->arp_op,set_field:%s->arp_spa", portaddr.HardwareAddr(entry.MAC), ip.Addr()),
			"move:NXM_NX_REG14[]->NXM_NX_REG15[]", "set_field:0->in_port", "output"})
	}
}
