package live

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Sockets say where a node's daemons are.
type Sockets struct {
	// Databases has all three, by name.
	Databases map[string]ovsdb.Config
	// Bridge is the path of the management socket.
	Bridge string
}

// Locate finds the sockets as Read does, but reads next to nothing, and needs
// every database. The node must not be Remote.
func (l *Live) Locate(ctx context.Context) (Sockets, error) {
	tlsConfig, err := l.TLS.config()
	if err != nil {
		return Sockets{}, err
	}
	// The other databases have no such table, so they only show that they answer.
	settings := []ovsdb.Query{{Table: "Open_vSwitch", Columns: []string{"external_ids"}}}
	var local localdb.DB
	sockets := Sockets{Databases: map[string]ovsdb.Config{}}
	for _, p := range part.Table {
		database := p.Database
		if database == "" {
			continue
		}
		s, err := l.read(ctx, database, func() (localdb.DB, error) { return local, nil }, settings)
		if err != nil {
			return Sockets{}, err
		}
		if database == tables.LocalDB {
			local = localdb.New(s)
		}
		address := l.absolute(l.address(database))
		sockets.Databases[database] = ovsdb.Config{Address: address, TLS: tlsConfig, Logger: l.Logger}
	}
	sockets.Bridge = l.BridgeSocket(l.givenBridge(local))
	return sockets, nil
}
