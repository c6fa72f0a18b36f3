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
func firstMember[S Selector](
	address, database string, open func(endpoint Endpoint, left int) (S, error),
) (none S, _ error) {
	endpoints, err := ParseAddress(address)
	if err != nil {
		return none, fmt.Errorf("read %s: %w", database, err)
	}
	var failure error
	for i, endpoint := range endpoints {
		switch server, err := open(endpoint, len(endpoints)-i); {
		case err == nil:
			return server, nil
		case failure == nil:
			failure = err
		default:
			failure = fmt.Errorf("%w; %w", failure, err)
		}
	}
	return none, failure
}

// ServerDB is the database in which every server describes its others.
const ServerDB = "_Server"

var (
	roleQuery  = Query{Table: "Database", Columns: []string{"name", "model", "connected", "leader"}}
	roleSchema = schema{"Database": {
		"name": {name: "name", key: "string"}, "model": {name: "model", key: "string"},
		"connected": {name: "connected", key: "boolean"}, "leader": {name: "leader", key: "boolean"},
		"schema": {name: "schema", key: "string", optional: true},
	}}
)

// RolePlan asks [ServerDB] for the server's part in each database's cluster.
func RolePlan() *Plan { return roleSchema.newPlan(ServerDB, []Query{roleQuery}) }

// introduction is RolePlan with the schemas.
func introduction() *Plan {
	return roleSchema.newPlan(ServerDB, []Query{roleQuery, {Table: "Database", Columns: []string{"schema"}}})
}

// schemaIn finds a database's in the answer to introduction.
func schemaIn(roles *Snapshot, database string) schema {
	for _, db := range roles.Rows("Database") {
		if db.String("name") == database {
			return parseSchema([]byte(db.String("schema")))
		}
	}
	return schema{}
}

// checkRole refuses a server that is cut off from its cluster, since its rows
// may be old, and notes one that is not the leader.
func checkRole(roles *Snapshot, database string, endpoint Endpoint) (notes []string, err error) {
	var others []string
	for _, db := range roles.Rows("Database") {
		switch name := db.String("name"); {
		case name == ServerDB:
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
	if len(others) == 0 { // ovsdb-server listens before it lists its databases
		return nil, errs.Newf(errs.ErrUnavailable,
			"the server has no database yet; try again, and then see the log of ovsdb-server")
	}
	return nil, errs.Newf(errs.ErrWrongSource,
		"the server has %s instead; check the address", strings.Join(others, " and "))
}
