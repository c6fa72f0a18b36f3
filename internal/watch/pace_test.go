package watch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPaceWaitsForTheFlowsOfARow(t *testing.T) {
	var p pace
	p.comparedFully(time.Now().Add(-time.Hour))
	assert.Zero(t, p.nextPartial(time.Time{}), "an idle watcher never wakes")

	before := time.Now()
	p.rowsChanged()
	first := p.nextPartial(time.Time{})
	assert.WithinRange(t, first, before.Add(2*time.Second), time.Now().Add(2*time.Second))
	p.rowsChanged()
	assert.Equal(t, first, p.nextPartial(first.Add(time.Second)), "a stream of rows does not put it off")
	p.flowsChanged()
	assert.True(t, isDue(p.nextPartial(time.Time{}), time.Now()))
}

func TestPaceRestsAfterEachLook(t *testing.T) {
	var p pace
	p.comparedPartly(time.Now().Add(-100*time.Millisecond), true)
	p.sharedChanged = true
	assert.True(t, p.mayJudgeNode(time.Now().Add(time.Second)), "a short look after a quiet time is free")

	p.comparedPartly(time.Now().Add(-time.Minute), true)
	p.sharedChanged = true
	assert.False(t, p.mayJudgeNode(time.Now().Add(9*time.Minute)))
	assert.True(t, p.mayJudgeNode(p.nextPartial(time.Time{})))

	p.flowsChanged()
	assert.True(t, isDue(p.nextPartial(time.Time{}), time.Now()), "one VIP does not wait for the node")
	before := time.Now()
	p.comparedPartly(before.Add(-time.Minute), false)
	p.flowsChanged()
	assert.WithinRange(t, p.nextPartial(time.Time{}), before.Add(time.Second), time.Now().Add(time.Second))
}

func TestPaceLeavesTheSouthboundServerThreeQuartersOfItsTime(t *testing.T) {
	var p pace
	began := time.Now().Add(-time.Minute)
	p.comparedPartly(began, false)
	p.readAllLogicalFlows(began)
	p.flowsChanged()
	for _, settles := range []time.Time{{}, time.Now()} {
		assert.False(t, isDue(p.nextPartial(settles), began.Add(4*time.Minute-time.Second)))
		assert.True(t, isDue(p.nextPartial(settles), time.Now().Add(4*time.Since(began))))
	}
}
