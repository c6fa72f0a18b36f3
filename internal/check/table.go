package check

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/audit"
	"github.com/ovnverify/ovnverify/internal/check/config"
	"github.com/ovnverify/ovnverify/internal/check/connection"
	"github.com/ovnverify/ovnverify/internal/check/daemon"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/check/gateway"
	"github.com/ovnverify/ovnverify/internal/check/health"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/check/stale"
	"github.com/ovnverify/ovnverify/internal/check/trust"
	"github.com/ovnverify/ovnverify/internal/check/vip"
)

// Default are the checks of "ovnverify check", each after those that it follows.
var Default = []analysis.Check{
	trust.Check, daemon.Check, daemon.Upgrade, vip.Check, vip.WithoutSouthbound, vip.OnOutdatedBridge,
	delivery.Check, gateway.Check, health.Check, stale.Check, config.Check,
	service.Platform, service.Check, service.Context, connection.Stale, connection.Full,
}

// Audit are the checks of "ovnverify audit".
var Audit = []analysis.Check{trust.WithoutIntent, daemon.Check, daemon.Upgrade, audit.Check}

// DefaultAndAudit are both together.
var DefaultAndAudit = append(slices.Clone(Default), audit.Check)

// OfEvidence only ask whether a sample's parts belong together.
var OfEvidence = []analysis.Check{trust.Check}

// BesideTrace are those that a trace runs on each node, since it follows the packets itself.
var BesideTrace = slices.DeleteFunc(slices.Clone(Default), func(c analysis.Check) bool {
	return c.Name == delivery.Check.Name
})
