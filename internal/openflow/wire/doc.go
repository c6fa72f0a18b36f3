// Package wire reads flows and groups in OpenFlow 1.5's wire format, from a
// bridge's management socket or from saved replies. It sends only requests
// that read, and never the request for all group descriptions.
package wire
