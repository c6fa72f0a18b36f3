package evidence

import "context"

// A Source gives samples of one node: a live one, a saved one, or one that is followed.
// The With methods return a copy of a sample, with what a check has asked for after judging it.
type Source interface {
	// Read takes one sample.
	Read(context.Context, Request) (*Evidence, error)
	// WithLogicalFlows adds at least those that are asked for.
	WithLogicalFlows(context.Context, *Evidence, FlowRequest) (*Evidence, error)
	// WithOwners adds the northbound rows that name the logical flows. It
	// returns the sample itself if it has no more to give.
	WithOwners(context.Context, *Evidence) (*Evidence, error)
	// WithPolicy adds the PolicyRows.
	WithPolicy(context.Context, *Evidence) (*Evidence, error)
	// AskController notes in a sample what ovn-controller is doing now, if that can be told.
	AskController(context.Context, *Evidence)
	// AddLog gives a sample the latest lines of ovn-controller's log, if they can be had.
	AddLog(context.Context, *Evidence)
}
