package ovsdb

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// memberPatience is how long a member may take to answer while others are left to try.
const memberPatience = 2 * time.Second

// firstMember opens the members of an address list in turn. left counts the one to open too.
func firstMember(address, database string, open func(endpoint Endpoint, left int) (Conn, error)) (Conn, error) {
	endpoints, err := ParseAddress(address)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", database, err)
	}
	var failure error
	for i, endpoint := range endpoints {
		switch conn, err := open(endpoint, len(endpoints)-i); {
		case err == nil:
			return conn, nil
		case failure == nil:
			failure = err
		default:
			failure = fmt.Errorf("%w; %w", failure, err)
		}
	}
	return nil, failure
}

// Every server describes its databases in one more.
const serverDB = "_Server"

var (
	roleQuery  = []Query{{Table: "Database", Columns: []string{"name", "model", "connected", "leader"}}}
	roleSchema = schema{"Database": {
		"name": {name: "name", key: "string"}, "model": {name: "model", key: "string"},
		"connected": {name: "connected", key: "boolean"}, "leader": {name: "leader", key: "boolean"},
	}}
)

// checkRole refuses a server that is cut off from its cluster, since its rows
// may be old, and notes one that is not the leader.
func checkRole(roles *Snapshot, database string, endpoint Endpoint) (notes []string, err error) {
	var others []string
	for _, db := range roles.Rows("Database") {
		switch name := db.String("name"); {
		case name == serverDB:
		case name != database:
			others = append(others, strconv.Quote(name))
		case db.String("connected") == "false":
			return nil, errs.Newf(errs.ErrUnavailable,
				"the server is cut off from its cluster, so its rows may be old; list the other members too")
		case db.String("model") == "relay":
			return []string{fmt.Sprintf("%s was read from a relay, %s", name, endpoint)}, nil
		case db.String("leader") == "false":
			return []string{fmt.Sprintf("%s was read from a raft follower, %s", name, endpoint)}, nil
		default:
			return nil, nil
		}
	}
	return nil, errs.Newf(errs.ErrWrongSource,
		"the server has %s instead; check the address", strings.Join(others, " and "))
}
