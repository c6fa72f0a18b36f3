package ovnsb

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"os"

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
	// Logger gets libovsdb's messages. Nil discards them.
	Logger *slog.Logger
}

// Read selects the placement from a live server, in one transaction, without
// the logical flows of VIPs.
func Read(ctx context.Context, config Config) (*Placement, error) {
	p, err := read(ctx, config, tables.Southbound())
	if err != nil {
		return nil, err
	}
	p.Flows, p.AllFlows = nil, false
	return p, nil
}

// ReadFlows returns a copy of p with the logical flows of some load
// balancers, named by their northbound UUIDs, or of all if none is named.
func (p *Placement) ReadFlows(ctx context.Context, config Config, balancers ...string) (*Placement, error) {
	more, err := read(ctx, config, tables.LogicalFlows(balancers...))
	if err != nil {
		return nil, err
	}
	result := *p
	result.Flows, result.AllFlows = more.Flows, len(balancers) == 0
	return &result, nil
}

func read(ctx context.Context, config Config, queries []ovsdb.Query) (*Placement, error) {
	config.Address = cmp.Or(config.Address, os.Getenv("OVN_SB_DB"), "unix:"+cmp.Or(os.Getenv("OVN_RUNDIR"), "/var/run/ovn")+"/ovnsb_db.sock")
	s, err := ovsdb.Read(ctx, ovsdb.Config(config), tables.SouthboundDB, queries)
	if err != nil {
		return nil, err
	}
	return decode(s), nil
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
