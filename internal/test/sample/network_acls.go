package sample

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// members splits a list. One that begins with "north:" or "south:" is only in that database.
func members(list string) (north, south []string) {
	for member := range strings.SplitSeq(list, ",") {
		if only, ok := strings.CutPrefix(member, "north:"); ok {
			north = append(north, only)
		} else if only, ok := strings.CutPrefix(member, "south:"); ok {
			south = append(south, only)
		} else {
			north, south = append(north, member), append(south, member)
		}
	}
	return north, south
}

func (w *wiring) addAddresses(words []string) {
	north, south := members(words[1])
	w.add(w.north, "Address_Set", "name="+words[0], "addresses="+strings.Join(north, "|"))
	w.add(w.south, "Address_Set", "name="+words[0], "addresses="+strings.Join(south, "|"))
}

// addGroup takes ports of the first switch.
func (w *wiring) addGroup(words []string) {
	north, south := members(words[1])
	for i, name := range north {
		north[i] = w.add(w.north, "Logical_Switch_Port", "name="+name)["_uuid"]
	}
	w.named[words[0]] = w.add(w.north, "Port_Group", "name="+words[0], "ports="+strings.Join(north, "|")).
		set(words[2:]...)
	if len(south) > 0 {
		w.add(w.south, "Port_Group", "name=1_"+words[0], "ports="+strings.Join(south, "|"))
	}
}

// addACL adds its logical flow on the first switch too, but no flow. With "only=north" or
// "only=south", the other database lacks it.
func (w *wiring) addACL(words []string) {
	name, direction := words[1], words[2]
	match := strings.Trim(words[5], `"`)
	acl := w.add(w.north, "ACL", "name="+name, "direction="+direction, "priority="+words[3], "action="+words[4]).
		set(words[6:]...)
	acl["match"] = match
	if holder := w.holder(words[0]); acl["only"] != "south" {
		holder["acls"] = strings.TrimPrefix(holder["acls"]+"|"+acl["_uuid"], "|")
	}
	if acl["only"] == "north" {
		return
	}
	stage := map[string]string{"from-lport": "ls_in_acl", "to-lport": "ls_out_acl"}[direction]
	actions := map[string]string{"drop": "drop;", "reject": "reject { };"}[words[4]]
	var priority int
	_, _ = fmt.Sscan(words[3], &priority) // a wrong one fails the test
	w.addLogical([]string{
		w.intent.Datapaths[0].Name, stage, fmt.Sprint(priority + 1000),
		fmt.Sprintf("reg8[30..31] == %s && (%s)", cmp.Or(acl["tier"], "0"), match), "=>", cmp.Or(actions, "next;"),
	})
	logical := w.south["Logical_Flow"][len(w.south["Logical_Flow"])-1]
	logical.set("external_ids:stage-hint="+acl["_uuid"][:8], "external_ids:acl="+name)
}

// holder returns the northbound row of a group, or of a switch.
func (w *wiring) holder(name string) row {
	if w.find(name)["tunnel_key"] == "" {
		return w.find(name)
	}
	i := slices.IndexFunc(w.north["Logical_Switch"], func(r row) bool { return r["_uuid"] == name })
	if i < 0 {
		return w.add(w.north, "Logical_Switch", "_uuid="+name)
	}
	return w.north["Logical_Switch"][i]
}
