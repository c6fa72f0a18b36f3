package evidence

import "strings"

// Names returns what people call the switches, routers and ports that Neutron names by UUID.
// Ports need the Owners. It returns nil on any other platform.
func (e *Evidence) Names() map[string]string {
	if e.Southbound == nil || e.Placement == nil {
		return nil
	}
	names := map[string]string{}
	for _, row := range e.Southbound.Rows("Datapath_Binding") {
		id, name := row.Get("external_ids", "name"), row.Get("external_ids", "name2")
		if name != "" && strings.HasPrefix(id, "neutron-") {
			names[id] = name
		}
	}
	if len(names) == 0 {
		return nil
	}
	tellApart(names)
	ports := e.PortNames()
	tellApart(ports)
	e.nameLinks(names, ports)
	for id, name := range ports {
		names[id] = name
	}
	return names
}

// PortNames returns those that Neutron's users gave, which several ports may share. It needs the Owners.
func (e *Evidence) PortNames() map[string]string {
	names := map[string]string{}
	if e.OwnerRows == nil {
		return names
	}
	for _, row := range e.OwnerRows.Rows("Logical_Switch_Port") {
		if name := row.Get("external_ids", "neutron:port_name"); name != "" {
			names[row.String("name")] = name
		}
	}
	return names
}

// tellApart adds the start of its UUID to each name that several have. Tenants choose them freely.
func tellApart(names map[string]string) {
	const enoughOfUUID = 8
	count := map[string]int{}
	for _, name := range names {
		count[name]++
	}
	for id, name := range names {
		if uuid := strings.TrimPrefix(id, "neutron-"); count[name] > 1 {
			names[id] = name + " (" + uuid[:min(len(uuid), enoughOfUUID)] + ")"
		}
	}
}

// nameLinks names the ports that Neutron leaves without one for what they join.
func (e *Evidence) nameLinks(datapaths, ports map[string]string) {
	byKey, on := map[uint64]string{}, map[string]string{}
	for _, d := range e.Placement.Datapaths {
		byKey[d.Key] = datapaths[d.Name]
	}
	for _, p := range e.Placement.Ports {
		if p.Type != "" {
			on[p.Name] = byKey[p.Datapath]
		}
	}
	for _, p := range e.Placement.Ports {
		switch here, there := on[p.Name], on[p.Options["peer"]]; {
		case here == "":
		case there != "":
			ports[p.Name] = here + "-to-" + there
			ports["cr-"+p.Name] = "cr-" + ports[p.Name]
		case p.Type == "localnet":
			ports[p.Name] = "provnet-" + here
		}
	}
}
