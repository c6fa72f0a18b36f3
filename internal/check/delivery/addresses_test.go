package delivery

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAddressesAreReadAsOVNReadsThem(t *testing.T) {
	for entry, want := range map[string]string{
		"0a:58:0a:f4:01:03 10.244.1.3 fd00::3":     "0a:58:0a:f4:01:03 10.244.1.3/32;0a:58:0a:f4:01:03 fd00::3/128;",
		"F0:0:0:1:22:2 192.168.1.102":              "f0:00:00:01:22:02 192.168.1.102/32;",
		" 0a:58:0a:f4:01:01\t10.244.1.1/24":        "0a:58:0a:f4:01:01 10.244.1.1/24;",
		"0a:58:0a:f4:01:01 10.244.1.1/255.255.0.0": "0a:58:0a:f4:01:01 10.244.1.1/16;",
		"0a:58:0a:f4:01:01 10.244.1.1/255.0.255.0": "",
		"0a:58:0a:f4:01:01 10.244.1.1/33":          "",
		"0a-58-0a-f4-01-01 10.244.1.1":             "",
		"0a:58:0a:f4::01 10.244.1.1":               "",
		"0a:58:0a:f4:01:01 dynamic":                "",
		"unknown":                                  "",
		"":                                         "",
	} {
		have := ""
		for _, a := range parseAddresses([]string{entry}) {
			have += fmt.Sprintf("%s %s;", formatMAC(a.mac), a.Prefix)
		}
		assert.Equal(t, want, have, entry)
	}
}

func FuzzParseAddresses(f *testing.F) {
	f.Add("a:58:a:f4:1:3 10.244.1.3/255.255.255.0 fd00::3/64")
	f.Fuzz(func(t *testing.T, entry string) {
		for _, a := range parseAddresses([]string{entry}) {
			require.NotEqual(t, netip.Prefix{}, a.Prefix)
			require.Equal(t, []address{a}, parseAddresses([]string{formatMAC(a.mac) + " " + a.String()}))
		}
	})
}
