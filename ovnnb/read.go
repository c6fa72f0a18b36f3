package ovnnb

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
	// Address is as ovn-nbctl's --db takes it: unix:PATH, tcp:HOST:PORT,
	// ssl:HOST:PORT, or a comma-separated list. Empty means $OVN_NB_DB, or
	// else the socket in $OVN_RUNDIR or /var/run/ovn.
	Address string
	// TLS is needed for an ssl: address.
	TLS *tls.Config
	// Logger gets a debug message for each server that is read. Nil discards them.
	Logger *slog.Logger
}

// Read selects the intent from a live server, in one transaction.
func Read(ctx context.Context, config Config) (*Intent, error) {
	config.Address = cmp.Or(config.Address, os.Getenv("OVN_NB_DB"),
		"unix:"+cmp.Or(os.Getenv("OVN_RUNDIR"), "/var/run/ovn")+"/ovnnb_db.sock")
	s, err := ovsdb.Read(ctx, ovsdb.Config(config), tables.NorthboundDB, tables.Northbound(""))
	if err != nil {
		return nil, err
	}
	return decode(s), nil
}

// Parse reads the intent from a database file, standalone or clustered. A
// torn last record, as a copy of a live file may have, is left out.
func Parse(r io.Reader) (*Intent, error) {
	s, err := ovsdb.ReadFile(r, tables.NorthboundDB, tables.Northbound(""))
	if err != nil {
		return nil, err
	}
	return decode(s), nil
}
