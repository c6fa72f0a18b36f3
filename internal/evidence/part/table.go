// Package part has the table of the parts of the evidence, and a reader for
// each. Packages live, saved and mirror range over the table, and give the
// readers access to a node or its files.
package part

import (
	"context"
	"io"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
)

// A Name identifies a part. It is also what a message calls several of its files.
type Name string

// The names.
const (
	Local       Name = "databases of Open vSwitch"
	Northbound  Name = "northbound databases"
	Southbound  Name = "southbound databases"
	Flows       Name = "flow dumps"
	Groups      Name = "group dumps"
	Gateways    Name = "dumps of gateway bridges"
	Daemons     Name = "states of the daemons"
	Connections Name = "dumps of connections"
	Kubernetes  Name = "files of Kubernetes objects"
)

// A Part is what one file of a capture holds, or one for each bridge.
type Part struct {
	Name Name
	// Needs are the bits that ask for it; any one is enough. Followed are those that watch keeps
	// up to date as the node changes. Checks of the others run only in its full comparisons.
	Needs, Followed evidence.Needs

	// Database and Queries are set for a database. Its files are known by that name.
	Database string
	Queries  func(evidence.Request) []ovsdb.Query
	// Recognise knows the saved files of a part that is no database.
	Recognise func(Signs) bool
	// Many is set if a node may have several such files, which add up. See [Files.ReadEach].
	Many bool

	// Read takes it from a live node, over sockets or by commands, and Load from saved files.
	Read func(context.Context, *Sample, Node) error
	Load func(context.Context, *Sample, Files) error

	// File is its name in a capture, if it has a file there. Write returns nil if the evidence lacks the part.
	File  string
	Write func(*evidence.Evidence) Writer
	// WriteEach takes their place for a part that has any number of files. It returns them by name.
	WriteEach func(*evidence.Evidence) map[string]Writer
}

// A Writer writes a file, and the same bytes each time.
type Writer func(io.Writer) error

// Signs are what a saved file is recognised by: first its Name and Head, and if no part
// knows those, what a look through the whole of it finds.
type Signs struct {
	Name     string
	Head     []byte
	Database string
	Dump     paste.Contents
}

// Table has every part, with the databases in the order in which they are found.
var Table = []Part{
	{
		Name: Local, Needs: evidence.Placement, Followed: evidence.Placement,
		Database: tables.LocalDB, Queries: func(evidence.Request) []ovsdb.Query { return tables.Local() },
		Read: readLocal, Load: loadLocal,
		File: "conf.db", Write: writeRows(localRows),
	},
	{
		Name: Northbound, Needs: evidence.Intent | evidence.Owners | evidence.Policy, Followed: evidence.Intent,
		Database: tables.NorthboundDB, Queries: evidence.Request.Northbound,
		Read: readNorthbound, Load: loadNorthbound,
		File: "ovnnb_db.db", Write: writeRows(northboundRows),
	},
	{
		Name:     Southbound,
		Needs:    evidence.Placement | evidence.Wiring | evidence.LogicalFlows | evidence.AuditRows,
		Followed: evidence.Placement | evidence.Wiring,
		Database: tables.SouthboundDB, Queries: evidence.Request.Southbound,
		Read: readSouthbound, Load: loadSouthbound,
		File: "ovnsb_db.db", Write: writeRows(southboundRows),
	},
	{
		Name: Flows, Needs: evidence.Flows, Followed: evidence.Flows,
		Recognise: func(file Signs) bool { return file.Dump.Flows },
		Read:      readBridge, Load: loadBridge,
		File: "flows.txt", Write: writeFlows,
	},
	{
		// They are read with the flows that name them, and only load balancers need them.
		Name: Groups, Needs: evidence.Intent, Followed: evidence.Intent,
		Recognise: func(file Signs) bool { return file.Dump.Groups },
		File:      "groups.txt", Write: writeGroups,
	},
	{
		// Their files are among the flow and group dumps, and are known by the bridges' names.
		Name: Gateways, Needs: evidence.Gateways, Followed: evidence.Gateways,
		Read: readGateways, Load: loadGateways, WriteEach: writeGateways,
	},
	{
		// Only a capture has them saved, in its manifest.
		Name: Daemons, Needs: evidence.Placement, Followed: evidence.Placement,
		Read: func(ctx context.Context, s *Sample, node Node) error {
			err := s.Await(Local)
			if err == nil {
				s.Daemons = node.AskDaemons(ctx, s.Local)
			}
			return err
		},
	},
	{
		Name: Connections, Needs: evidence.Connections, Many: true,
		Recognise: func(file Signs) bool { return conntrack.Sniff(file.Name, file.Head) },
		Read:      readConnections, Load: loadConnections,
		File: "connections.txt", Write: writeConnections,
	},
	{
		// The objects are the cluster's, so package run reads them once for all its nodes.
		Name: Kubernetes, Needs: evidence.Kubernetes,
		Recognise: isKubernetes,
		File:      "kubernetes.json", Write: writeKubernetes,
	},
}

// Wanted reports whether a request asks for p. Every request asks for the node's
// placement and flows, and for the load balancers unless it leaves them out.
func (p Part) Wanted(request evidence.Request) bool {
	needs := request.Needs | evidence.Placement | evidence.Flows | evidence.Intent
	if request.WithoutIntent {
		needs &^= evidence.Intent
	}
	if request.WithoutBridges {
		needs &^= evidence.Flows | evidence.Gateways | evidence.Connections
	}
	return needs&p.Needs != 0
}

// Files returns what a capture holds of p, by name.
func (p Part) Files(e *evidence.Evidence) map[string]Writer {
	if p.WriteEach != nil {
		return p.WriteEach(e)
	}
	if p.Write == nil {
		return nil
	}
	if write := p.Write(e); write != nil {
		return map[string]Writer{p.File: write}
	}
	return nil
}

// In returns the parts that a saved file holds.
func In(file Signs) (names []Name) {
	for _, p := range Table {
		holds := file.Database != "" && file.Database == p.Database
		if p.Recognise != nil {
			holds = p.Recognise(file)
		}
		if holds {
			names = append(names, p.Name)
		}
	}
	return names
}

// Followed returns what watch keeps up to date.
func Followed() (needs evidence.Needs) {
	for _, p := range Table {
		needs |= p.Followed
	}
	return needs
}
