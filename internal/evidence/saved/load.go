package saved

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// Load reads the node's evidence. An empty bridge means the node's own.
func (n *Node) Load(ctx context.Context, bridge string, request evidence.Request) (*evidence.Evidence, error) {
	// A file is read to its end anyway.
	request.Service = ""
	withhold := request.Withhold && !request.Needs.Has(evidence.LogicalFlows)
	if !request.WithoutIntent {
		request.Needs |= evidence.LogicalFlows
	}
	if request.Needs.Has(evidence.AuditRows) {
		request.Needs |= evidence.Owners
	}
	e := &evidence.Evidence{Chassis: n.Chassis, Local: n.local, BridgeName: cmp.Or(bridge, n.local.Bridge(n.Chassis))}
	s, err := n.choose(e.BridgeName)
	if err != nil {
		return nil, err
	}
	if known := n.local.Bridges(); bridge != "" && known != nil && !slices.Contains(known, bridge) {
		return nil, errs.Newf(errs.ErrWrongSource,
			"read evidence: the node has no bridge %q, only %q; name the integration bridge", bridge, known)
	}
	if canAudit := request.WithoutIntent && s[part.Southbound] != nil; s[part.Northbound] == nil && !canAudit {
		return nil, n.bundle.noNorthbound()
	}
	e.Asides = n.passedOver(s)
	e.Notes = append(n.unreadable(s), e.Asides...)
	if request.WithoutIntent {
		s[part.Groups] = nil
	}
	files := &chosenFiles{node: n, chosen: s, read: ovsdb.ReadFile, withoutGroups: request.WithoutIntent}
	files.integrationBridge = e.BridgeName
	captured := n.bundle.manifestIn[s.folder()]
	byHand := !captured.vouchesFor(s[part.Northbound])
	if byHand {
		files.read = readWithJournal
	}
	if withhold && captured.vouchesFor(s[part.Southbound], s[part.Flows]) && captured.EarlyDump == nil {
		e.FlowsAtHand, files.skim = true, true
		request.Needs &^= evidence.LogicalFlows
	}
	e.Collected = request.Needs
	if err := (&part.Sample{Evidence: e, Request: request}).Load(ctx, files); err != nil {
		return nil, fmt.Errorf("read evidence: %w", advise(err))
	}
	if e.Northbound != nil && e.Southbound != nil {
		// A bridge is compared with the northbound database, so only that one's end matters then.
		southboundBehind := e.Bridge == nil && e.Southbound.TornBefore(e.Northbound)
		e.Skewed = southboundBehind || e.Northbound.TornBefore(e.Southbound)
	}
	e.Time = ovsdb.LastChange(e.Northbound, e.Southbound, e.Local.Snapshot)
	if e.Southbound == nil || !tables.CanAudit(e.Southbound) {
		e.Collected, e.DatapathRows = e.Collected&^evidence.AuditRows, nil
	}
	for _, m := range slices.Concat(n.own[logs], n.podLogs(ctx)) {
		e.Log = append(e.Log, m.log...)
	}
	if captured != nil {
		captured.restore(e, files)
	}
	if err := e.Decode(n.named); err != nil {
		return e, err
	}
	if byHand {
		if err := n.addMoments(ctx, e, s); err != nil {
			return nil, err
		}
	}
	return e, n.addEarlyDump(ctx, e, s, request)
}

// folder is where the databases are, and so a capture's manifest.
func (s selection) folder() string {
	return path.Dir(cmp.Or(s[part.Northbound], s[part.Southbound]).name)
}

func (b *Bundle) noNorthbound() error {
	const but = "found no northbound database in the evidence, and %w"
	switch {
	case len(b.unreadable) > 0:
		return fmt.Errorf(but, b.unreadable[0].Err)
	case len(b.printouts) > 0:
		return fmt.Errorf(but, b.printouts[0])
	}
	return errs.Newf(errs.ErrUnavailable,
		"the evidence has no northbound database, which says what the node should do; "+
			"add ovnnb_db.db with another --from")
}

// mostFiles is how many a note names.
const mostFiles = 3

// unreadable returns notes on the files that cannot be used, and may be what s lacks.
func (n *Node) unreadable(s selection) (notes []string) {
	b := n.bundle
	// Among several nodes, an unreadable file is most likely another's.
	if s[part.Southbound] == nil || s[part.Flows] == nil || s[part.Groups] == nil || n.names == nil {
		for _, u := range b.unreadable[:min(len(b.unreadable), mostFiles)] {
			notes = append(notes, "a file was passed over: "+u.Err.Error())
		}
	}
	if s[part.Southbound] == nil && len(b.printouts) > 0 {
		notes = append(notes, "a file was passed over: "+b.printouts[0].Error())
	}
	return notes
}

// passedOver returns notes on the dumps that were not needed.
func (n *Node) passedOver(s selection) (notes []string) {
	noteOthers := func(what string, name part.Name) {
		others := plaintext.List(fileNames(n.withoutGateways(n.own[name]), s[name]), mostFiles)
		switch {
		case others == "":
		case s[name] == nil:
			notes = append(notes, fmt.Sprintf("the %s of other bridges were passed over: %s", what, others))
		default:
			notes = append(notes, fmt.Sprintf("the %s are those of %s; other dumps were passed over: %s",
				what, path.Base(s[name].name), others))
		}
	}
	noteOthers("flows", part.Flows)
	noteOthers("groups", part.Groups)
	if quoting := fileNames(n.own[excerpts], nil); len(quoting) > 0 {
		notes = append(notes,
			"texts that only quote some flows or groups were passed over: "+plaintext.List(quoting, mostFiles))
	}
	return notes
}

// fileNames names the members that are no copy of except, which may be nil.
func fileNames(members []*member, except *member) (names []string) {
	for _, m := range members {
		if except == nil || m.sum != except.sum {
			names = append(names, path.Base(m.name))
		}
	}
	return names
}
