package ovnsb

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Config says how to reach the database.
type Config struct {
	// Address is as ovn-sbctl's --db takes it: unix:PATH, tcp:HOST:PORT,
	// ssl:HOST:PORT, or a comma-separated list. Empty means $OVN_SB_DB, or
	// else the socket in $OVN_RUNDIR or /var/run/ovn.
	Address string
	// TLS is needed for an ssl: address.
	TLS *tls.Config
	// Logger gets a debug message for each server that is read. Nil discards them.
	Logger *slog.Logger
}

// Read selects the placement from a live server, in one transaction, without
// the logical flows of VIPs.
func Read(ctx context.Context, config Config) (*Placement, error) {
	s, err := read(ctx, config, tables.Southbound())
	if err != nil {
		return nil, err
	}
	p := decode(s)
	p.Flows, p.AllFlows = nil, false
	return p, nil
}

// ReadFlows returns a copy of p with the logical flows of some load balancers
// added, named by their northbound UUIDs. It reads all flows if none is named,
// if a name is empty, or if that is what it takes to know a load balancer's.
func (p *Placement) ReadFlows(ctx context.Context, config Config, balancers ...string) (*Placement, error) {
	sel := tables.Selector(func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) { return read(ctx, config, queries) })
	rows, all, err := sel.Flows(len(balancers) == 0 || slices.Contains(balancers, ""), balancers)
	if err != nil {
		return nil, err
	}
	return p.with(decode(rows).Flows, all), nil
}

// with returns a copy of p in which flows replace the same rows' earlier ones.
func (p *Placement) with(flows []LogicalFlow, all bool) *Placement {
	result := *p
	result.Flows, result.AllFlows = flows, all
	if all {
		return &result
	}
	hints := map[string]bool{}
	for _, flow := range flows {
		hints[flow.Hint] = true
	}
	for _, flow := range p.Flows {
		if !hints[flow.Hint] {
			result.Flows = append(result.Flows, flow)
		}
	}
	return &result
}

func read(ctx context.Context, config Config, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	socket := "unix:" + cmp.Or(os.Getenv("OVN_RUNDIR"), "/var/run/ovn") + "/ovnsb_db.sock"
	config.Address = cmp.Or(config.Address, os.Getenv("OVN_SB_DB"), socket)
	return ovsdb.Read(ctx, ovsdb.Config(config), tables.SouthboundDB, queries)
}

// Parse reads the placement, with every VIP's logical flows, from a database
// file, standalone or clustered. A torn last record is left out.
func Parse(r io.Reader) (*Placement, error) {
	s, err := ovsdb.ReadFile(r, tables.SouthboundDB, tables.WholeSouthbound())
	if err != nil {
		return nil, err
	}
	return decode(s), nil
}
