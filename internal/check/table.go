package check

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/audit"
	"github.com/ovnverify/ovnverify/internal/check/config"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/check/stale"
	"github.com/ovnverify/ovnverify/internal/check/trust"
	"github.com/ovnverify/ovnverify/internal/check/vip"
)

// Default are the checks of "ovnverify check", each after those that it follows.
var Default = []analysis.Check{trust.Check, vip.Check, vip.WithoutSouthbound, delivery.Check, stale.Check, config.Check, service.Check, service.Context}

// Audit are the checks of "ovnverify audit".
var Audit = []analysis.Check{trust.WithoutIntent, audit.Check}

// DefaultAndAudit are both together.
var DefaultAndAudit = append(slices.Clone(Default), audit.Check)

// A KindRow describes a kind. Its name is also its label in the metrics, and
// the anchor of its section in docs/findings.md.
type KindRow struct {
	Kind analysis.Kind
	// Severities has the usual one first, then any other that it may have.
	Severities []analysis.Severity
	// FoundBy is the check that must have run for such an error to be ruled out.
	FoundBy string
}

var (
	errorOnly      = []analysis.Severity{analysis.Error}
	usuallyError   = []analysis.Severity{analysis.Error, analysis.Warning}
	warningOnly    = []analysis.Severity{analysis.Warning}
	usuallyWarning = []analysis.Severity{analysis.Warning, analysis.Error}
	infoOnly       = []analysis.Severity{analysis.Info}
)

// Kinds lists every kind of finding.
var Kinds = []KindRow{
	{analysis.Punted, errorOnly, vip.Check.Name},
	{analysis.Dropped, usuallyError, vip.Check.Name},
	{analysis.FlowMissing, usuallyError, vip.Check.Name},
	{vip.ConntrackMissing, errorOnly, vip.Check.Name},
	{vip.BackendsDiffer, errorOnly, vip.Check.Name},
	{vip.GroupDiffers, usuallyError, vip.Check.Name},
	{vip.HairpinMissing, errorOnly, vip.Check.Name},
	{delivery.VIPUnreachable, usuallyError, delivery.Check.Name},
	{delivery.BackendUnreachable, []analysis.Severity{analysis.Error, analysis.Warning, analysis.Info}, delivery.Check.Name},
	{delivery.ReplyLost, usuallyError, delivery.Check.Name},
	{delivery.Denied, warningOnly, delivery.Check.Name},
	{stale.StaleVIP, errorOnly, stale.Check.Name},
	{analysis.DatapathMissing, errorOnly, vip.Check.Name},
	{analysis.InvalidVIP, usuallyError, vip.Check.Name},
	{service.Missing, errorOnly, service.Check.Name},
	{service.Differs, usuallyError, service.Check.Name},
	{service.Stale, errorOnly, service.Check.Name},
	{service.NodesDiffer, usuallyError, service.Check.Name},
	{analysis.DuplicateVIP, usuallyWarning, vip.Check.Name},
	{config.Unattached, warningOnly, config.Check.Name},
	{analysis.SuspectConfig, warningOnly, config.Check.Name},
	{stale.OrphanGroup, warningOnly, stale.Check.Name},
	{audit.LogicalFlowMissing, usuallyError, audit.Check.Name},
	{audit.PortFlowMissing, usuallyError, audit.Check.Name},
	{audit.StaleFlow, errorOnly, audit.Check.Name},
	{audit.ForeignFlow, warningOnly, audit.Check.Name},
	{analysis.Converging, warningOnly, vip.Check.Name},
	{analysis.Unverified, warningOnly, vip.Check.Name},
	{analysis.NoBackends, infoOnly, vip.Check.Name},
}

// Describe returns a kind's row, or the zero row for a kind of another release.
func Describe(kind analysis.Kind) KindRow {
	if i := slices.IndexFunc(Kinds, func(row KindRow) bool { return row.Kind == kind }); i >= 0 {
		return Kinds[i]
	}
	return KindRow{}
}
