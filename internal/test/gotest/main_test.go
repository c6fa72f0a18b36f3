package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSkipsAreListedAndFailuresShown(t *testing.T) {
	const events = `{"Action":"build-output","Output":"x.go:1: undefined\n"}
{"Action":"output","Package":"p","Test":"TestQuiet","Output":"    a_test.go:3: chatter\n"}
{"Action":"pass","Package":"p","Test":"TestQuiet"}
{"Action":"output","Package":"p","Test":"TestLacks","Output":"    a_test.go:8: looking\n"}
{"Action":"output","Package":"p","Test":"TestLacks","Output":"    a_test.go:9: there are no captures\n"}
{"Action":"output","Package":"p","Test":"TestLacks","Output":"--- SKIP: TestLacks (0.00s)\n"}
{"Action":"skip","Package":"p","Test":"TestLacks"}
{"Action":"output","Package":"p","Test":"TestWrong","Output":"=== RUN   TestWrong\n"}
{"Action":"output","Package":"p","Test":"TestWrong","Output":"--- FAIL: TestWrong (0.00s)\n"}
{"Action":"fail","Package":"p","Test":"TestWrong"}
{"Action":"output","Package":"p","Test":"TestHangs","Output":"panic: test timed out\n"}
{"Action":"output","Package":"p","Output":"FAIL\tp\n"}
{"Action":"fail","Package":"p"}
{"Action":"skip","Package":"untested"}
`
	var out strings.Builder
	report(&out, strings.NewReader(events), false)
	assert.Equal(t, "x.go:1: undefined\n--- FAIL: TestWrong (0.00s)\nFAIL\tp\npanic: test timed out\n"+
		"SKIPPED 1: there are no captures\n    TestLacks\n", out.String())

	out.Reset()
	report(&out, strings.NewReader(events), true)
	assert.Contains(t, out.String(), "chatter")
	assert.Contains(t, out.String(), "SKIPPED 1: there are no captures")
}
