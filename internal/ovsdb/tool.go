package ovsdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
)

// A Tool runs ovsdb-client once with each list of arguments, in order, and in as few round trips as it can.
type Tool func(ctx context.Context, runs [][]string) []Output

// An Output is what one run printed, or why it failed.
type Output struct {
	Text string
	Err  error
	// Lost is set if the way to the tool failed, and not the tool.
	Lost bool
}

// ErrNoServer is for an address at which ovsdb-client found nothing to talk to.
var ErrNoServer = errors.New("no server")

// FindByTool is Find through ovsdb-client, for a server that only another
// machine can reach. Given a whole list, ovsdb-client would wait for a member
// that hangs, and believe one that is cut off. A lone server is first asked by Select.
func FindByTool(ctx context.Context, tool Tool, address, database string) (Selector, error) {
	timedOut := false // if so, the node itself may be what hangs
	alone := true
	return firstMember(address, database, func(endpoint Endpoint, left int) (Selector, error) {
		if timedOut {
			return nil, fmt.Errorf("%s was not tried", endpoint)
		}
		s := &toolServer{tool: tool, endpoint: endpoint, database: database}
		var options []string
		if left > 1 {
			alone, options = false, []string{fmt.Sprintf("--timeout=%.0f", memberPatience.Seconds())}
		}
		if alone {
			return s, nil
		}
		if _, _, err := s.ask(ctx, nil, options...); err != nil {
			timedOut = errors.Is(err, context.DeadlineExceeded)
			return nil, s.explain(err)
		}
		return s, nil
	})
}

// A toolServer remembers the schema, so that each later select is one round trip.
type toolServer struct {
	tool     Tool
	endpoint Endpoint
	database string
	schema   schema
}

// Select may be called concurrently once it has succeeded.
func (s *toolServer) Select(ctx context.Context, queries []Query) (*Snapshot, error) {
	if s.schema == nil {
		if rows, err := s.selectFirst(ctx, queries); rows != nil || err != nil {
			return rows, err
		}
	}
	plan := s.schema.newPlan(s.database, queries)
	answers, notes, err := s.ask(ctx, plan)
	if err != nil {
		return nil, s.explain(err)
	}
	rows, err := decodeOutputs(plan, answers, notes)
	if err != nil {
		return nil, s.explain(err)
	}
	return rows, nil
}

// selectFirst learns the schema. Queries without conditions can be written without it, so those are
// sent along. It returns no rows for other queries, nor if the database lacks something that they name.
func (s *toolServer) selectFirst(ctx context.Context, queries []Query) (*Snapshot, error) {
	var guess *Plan
	if !slices.ContainsFunc(queries, func(q Query) bool { return len(q.Where) > 0 }) {
		guess = assumedSchema(queries).newPlan(s.database, queries)
	}
	answers, notes, err := s.ask(ctx, guess)
	if err != nil {
		return nil, s.explain(err)
	}
	plan := s.schema.newPlan(s.database, queries)
	if guess == nil || len(plan.Queries) != len(guess.Queries) {
		return nil, nil //nolint:nilnil // the caller reads again
	}
	rows, _ := decodeOutputs(plan, answers, notes) // the next try says what is wrong
	return rows, nil
}

// assumedSchema has all that queries name, without types.
func assumedSchema(queries []Query) schema {
	sch := schema{}
	for _, q := range queries {
		if sch[q.Table] == nil {
			sch[q.Table] = map[string]column{}
		}
		for _, name := range q.Columns {
			sch[q.Table][name] = column{name: name}
		}
	}
	return sch
}

// ask checks the server's role, and learns the schema if that is not known. In the
// same round trip it sends the transactions of plan, which may be nil, and returns their answers.
func (s *toolServer) ask(ctx context.Context, plan *Plan, options ...string) (_ []Output, notes []string, _ error) {
	first := RolePlan()
	if s.schema == nil {
		first = introduction()
	}
	runs := s.runs(first, options)
	if plan != nil {
		runs = append(runs, s.runs(plan, options)...)
	}
	answers := s.tool(ctx, runs)
	roles, err := decodeOutputs(first, answers[:1], nil)
	// The tool's status does not say what it met, and its words may not reach us.
	if errors.Is(err, errs.ErrUnavailable) && !answers[0].Lost && !errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, errs.Newf(ErrNoServer, "%w", err)
	} else if err != nil {
		return nil, nil, err
	}
	if notes, err = checkRole(roles, s.database, s.endpoint); err != nil {
		return nil, nil, err
	}
	if s.schema == nil {
		s.schema = schemaIn(roles, s.database)
	}
	// One that has stalled is not asked again.
	for _, answer := range answers[1:] {
		if errors.Is(answer.Err, context.DeadlineExceeded) {
			return nil, nil, answer.Err
		}
	}
	return answers[1:], notes, nil
}

func (s *toolServer) runs(plan *Plan, options []string) (runs [][]string) {
	for _, batch := range transactions(plan.Queries) {
		query := []string{"query", s.endpoint.String(), string(plan.request(batch))} // "query" cannot commit
		runs = append(runs, slices.Concat([]string{"--no-leader-only"}, options, query))
	}
	return runs
}

// decodeOutputs reads the answer to each of a plan's transactions.
func decodeOutputs(plan *Plan, answers []Output, notes []string) (*Snapshot, error) {
	rows := plan.Snapshot(nil)
	for i, batch := range transactions(plan.Queries) {
		out := answers[i].Text
		if err := answers[i].Err; err != nil {
			return nil, err
		}
		// A login banner may come first.
		out = out[max(strings.Index("\n"+out, "\n[{"), 0):]
		doc := []byte(out)
		if !json.Valid(doc) {
			return nil, errs.Newf(errs.ErrMalformed,
				"ovsdb-client's output is not whole JSON (%.40q); run it without a terminal", out)
		}
		if err := rows.addResults(new(scanner).over(doc), batch); err != nil {
			return nil, errs.Newf(errs.ErrUnavailable, "%w", err)
		}
	}
	rows.Notes = notes
	return rows.finish(), nil
}

func (s *toolServer) explain(err error) error {
	return fmt.Errorf("read %s from %s: %w", s.database, s.endpoint, err)
}
