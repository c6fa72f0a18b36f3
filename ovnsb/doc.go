// Package ovnsb reads placement from OVN's southbound database: each logical
// datapath's key, the ports and the chassis that they are on, the health of
// backends, the numbering of the pipeline's stages, and the logical flows
// that ovn-northd made for VIPs.
//
// [Read] asks a live server and [Parse] reads a database file. Both return a
// [Placement], which is plain data. A large cluster has many logical flows and
// a healthy node needs none, so Read leaves them to [Placement.ReadFlows].
//
// [Placement.Local] says which datapaths a chassis must have installed.
package ovnsb
