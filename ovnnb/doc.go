// Package ovnnb reads intent from OVN's northbound database: the load
// balancers, their VIPs and backends, and the switches and routers that they
// are attached to.
//
// [Read] asks a live server and [Parse] reads a database file. Both return an
// [Intent], which is plain data: a tool that already holds the rows can build
// one itself, with [ParseVIP] for each entry of the vips column.
//
// Entries are parsed as strictly as ovn-northd parses them. One that northd
// refuses is kept, with the reason in [VIP.Problem], and never stops a read.
package ovnnb
