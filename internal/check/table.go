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
	{analysis.Punted, errorOnly},
	{analysis.Dropped, usuallyError},
	{analysis.FlowMissing, usuallyError},
	{vip.ConntrackMissing, errorOnly},
	{vip.BackendsDiffer, errorOnly},
	{vip.GroupDiffers, usuallyError},
	{vip.HairpinMissing, errorOnly},
	{delivery.VIPUnreachable, usuallyError},
	{delivery.BackendUnreachable, []analysis.Severity{analysis.Error, analysis.Warning, analysis.Info}},
	{delivery.ReplyLost, usuallyError},
	{delivery.Denied, warningOnly},
	{stale.StaleVIP, errorOnly},
	{analysis.DatapathMissing, errorOnly},
	{analysis.InvalidVIP, usuallyError},
	{service.Missing, errorOnly},
	{service.Differs, usuallyError},
	{service.Stale, errorOnly},
	{service.NodesDiffer, usuallyError},
	{analysis.DuplicateVIP, usuallyWarning},
	{config.Unattached, warningOnly},
	{analysis.SuspectConfig, warningOnly},
	{stale.OrphanGroup, warningOnly},
	{audit.LogicalFlowMissing, usuallyError},
	{audit.PortFlowMissing, usuallyError},
	{audit.StaleFlow, errorOnly},
	{audit.ForeignFlow, warningOnly},
	{analysis.Converging, warningOnly},
	{analysis.Unverified, warningOnly},
	{analysis.NoBackends, infoOnly},
}

func usualSeverity(kind analysis.Kind) analysis.Severity {
	return Kinds[slices.IndexFunc(Kinds, func(row KindRow) bool { return row.Kind == kind })].Severities[0]
}

// FoundBy names the check that must have run for an error of this kind to be ruled out.
func FoundBy(kind analysis.Kind) string {
	switch kind {
	case delivery.VIPUnreachable, delivery.BackendUnreachable, delivery.ReplyLost:
		return delivery.Check.Name
	case audit.LogicalFlowMissing, audit.PortFlowMissing, audit.StaleFlow:
		return audit.Check.Name
	case service.Missing, service.Differs, service.Stale, service.NodesDiffer:
		return service.Check.Name
	case stale.StaleVIP:
		return stale.Check.Name
	}
	return vip.Check.Name
}
