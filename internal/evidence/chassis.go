package evidence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Named returns the nodes that a name can mean. A chassis name outranks a host
// name, and that the first label of one.
func Named[Node any](nodes []Node, name string, names func(Node) (chassis, hostname string)) []Node {
	for _, matches := range []func(chassis, hostname string) bool{
		func(chassis, _ string) bool { return chassis == name },
		func(_, hostname string) bool { return hostname == name },
		func(_, hostname string) bool { return strings.HasPrefix(hostname, name+".") },
	} {
		found := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !matches(names(n)) })
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// SeveralNamed is the error for a host name that several chassis have.
func SeveralNamed(name, choices string) error {
	return errs.Newf(errs.ErrAmbiguous,
		"several chassis have the host name %q; choose one with --chassis: %s", name, choices)
}

// resolveChassis returns the node's name in the southbound database.
func (e *Evidence) resolveChassis(named bool) (string, error) {
	name := cmp.Or(e.Chassis, e.Local.Chassis())
	if name == "" && e.Bridge == nil {
		return "", nil
	} else if e.Placement == nil {
		return name, nil
	}
	var own, meant []string
	for _, c := range e.Placement.Chassis {
		if !c.Remote {
			own = append(own, c.Name)
		}
	}
	slices.Sort(own)
	names := func(c ovnsb.Chassis) (string, string) { return c.Name, c.Hostname }
	for _, c := range Named(e.Placement.Chassis, name, names) {
		meant = append(meant, c.Name)
	}
	switch {
	case name != "" && len(meant) == 1:
		return meant[0], nil
	case name != "" && len(meant) > 1:
		return "", SeveralNamed(name, plaintext.List(meant, 50))
	case name == "" && len(own) == 1:
		return own[0], nil
	case name == "" && len(own) > 1:
		return "", errs.Newf(errs.ErrAmbiguous,
			"nothing says which node this is; choose one with --chassis: %s", plaintext.List(own, 50))
	case named && name != e.Local.Chassis():
		return "", errs.Newf(errs.ErrNoMatch,
			"the southbound database has no chassis %q; it has %s", name, cmp.Or(plaintext.List(own, 50), "none"))
	}
	return name, nil // ovn-controller has not registered it, which the report says
}
