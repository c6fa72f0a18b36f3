package report

import (
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Remedy says what to do about a finding. Each is shown to heal by a test on
// the real daemons, or only says where to look. The remedies_*.go files are the
// table of them. Code tells them apart by [Remedy.Is], and never by their text.
type Remedy struct {
	ID   string
	Text string
	// ForService replaces it where ovn-kubernetes owns the row, and would undo an edit.
	// A remedy that has one is replaced for the rows of Kube-OVN and Octavia too.
	ForService *Remedy
	// ForOctavia, if set, replaces it for Octavia's rows.
	ForOctavia *Remedy
	// Command, if it has a Line, carries it out or shows what it speaks of.
	Command Command
	// SeeService and SeeServiceLog say that it sends the reader to the Service,
	// or to the log of ovn-kubernetes' controller.
	SeeService, SeeServiceLog bool
	// inAnyCluster is set if it speaks only of Kubernetes' own objects, and so holds on Kube-OVN too.
	inAnyCluster bool
}

// A Command is a shell command line, and the place where it must run.
type Command struct {
	Line  string
	Place Place
	// OnlyLooks is set if it changes nothing.
	OnlyLooks bool
}

// A Place is where a command's program and sockets are.
type Place uint8

// The places.
const (
	OnNode       Place = iota // beside ovn-controller and Open vSwitch
	AtNorthbound              // wherever ovn-nbctl reaches that database
	AtNorthd                  // beside the active ovn-northd
)

// Is reports whether r is that row of the table, whatever was filled in.
func (r Remedy) Is(row Remedy) bool { return r.ID == row.ID }

// For returns the remedy in the terms of whoever owns a load balancer.
func (r Remedy) For(lb *ovnnb.LoadBalancer) Remedy {
	switch {
	case lb.OctaviaID != "" && r.ForOctavia != nil:
		return *r.ForOctavia
	case r.ForService == nil:
	case expect.IsSharedRow(lb) && r.ForService.inAnyCluster:
		return *r.ForService
	case lb.Service != "" && strings.HasPrefix(lb.Name, "Service_"):
		return *r.ForService
	case expect.IsSharedRow(lb):
		return leaveRowToKubeOVN
	case lb.OctaviaID != "":
		return leaveRowToOctavia
	case expect.IsIncusRow(lb) && !r.ForService.inAnyCluster: // those are about a port or an ACL as much as the row
		return leaveRowToIncus
	}
	return r
}

// String returns the text, followed by the command.
func (r Remedy) String() string {
	switch {
	case r.Command.Line == "":
		return r.Text
	case r.Command.OnlyLooks:
		return r.Text + " To see it: " + r.Command.Line
	}
	return r.Text + " To do that: " + r.Command.Line
}

// Quote joins words into a command line. They may come from a database.
func Quote(words ...string) string {
	lines := make([]string, len(words))
	for i, word := range words {
		lines[i] = plaintext.Line(word)
	}
	return shellquote.Join(lines...)
}

func advice(id, text string) Remedy { return Remedy{ID: id, Text: text} }

// aboutService is advice to change or to inspect a Service.
func aboutService(id, text string) Remedy { return Remedy{ID: id, Text: text, SeeService: true} }

func (r Remedy) orForService(other Remedy) Remedy {
	r.ForService = &other
	return r
}

func (r Remedy) orInAnyCluster(other Remedy) Remedy {
	other.inAnyCluster = true
	return r.orForService(other)
}

func (r Remedy) orForOctavia(other Remedy) Remedy {
	r.ForOctavia = &other
	return r
}

func (r Remedy) curedBy(place Place, words ...string) Remedy {
	r.Command = Command{Line: Quote(words...), Place: place}
	return r
}

func (r Remedy) shownBy(place Place, words ...string) Remedy {
	r.Command = Command{Line: Quote(words...), Place: place, OnlyLooks: true}
	return r
}
