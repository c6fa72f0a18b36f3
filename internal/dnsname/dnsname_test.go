package dnsname

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var targets = map[string]string{
	"web.demo":                              "demo/web",
	"web.demo:http":                         "demo/web:http",
	"web.demo.svc":                          "demo/web",
	"Web.Demo.svc.cluster.local.:80":        "demo/web:80",
	"web.svc.svc.example.org":               "svc/web",
	"https://web.demo.svc/healthz?all":      "demo/web:443",
	"postgres://me:secret@db.shop:5432/app": "shop/db:5432",
	"http://[fd02::1]/":                     "[fd02::1]:80",
	"db-0.db.shop.svc.cluster.local":        "shop/db-0",
	"10-244-1-3.web.demo.svc:80":            "10.244.1.3:80",
	"fd00--3.demo.pod.cluster.local:80":     "[fd00::3]:80",
}

func TestNamesBecomeTargets(t *testing.T) {
	for text, want := range targets {
		assert.Equal(t, want, Target(text), text)
	}
}

func TestOtherTextStays(t *testing.T) {
	for _, text := range []string{
		"", "web", "demo/web", "demo/web.v2:80", "10.96.0.1", "10.96.0.1:80", "[fd02::1]:80", "fd02::1", "30080",
		"www.example.org", "web.demo.pod", "incus-net5-lb-10.0.0.1-tcp", "-n.demo", "web..svc",
	} {
		assert.Equal(t, text, Target(text))
	}
}

func FuzzTarget(f *testing.F) {
	for text := range targets {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if target := Target(text); target != text {
			assert.NotEmpty(t, target)
			assert.NotEqual(t, byte('-'), target[0], "kubectl would take it for an option")
		}
	})
}
