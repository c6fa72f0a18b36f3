package portaddr

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAddressesAreReadAsOVNReadsThem(t *testing.T) {
	for text, want := range map[string]string{
		"0a:58:0a:f4:01:03 10.244.1.3 fd00::3":     "0a:58:0a:f4:01:03 [10.244.1.3/32 fd00::3/128]",
		"F0:0:0:1:22:2 192.168.1.102":              "f0:00:00:01:22:02 [192.168.1.102/32]",
		" 0a:58:0a:f4:01:01\t10.244.1.1/24":        "0a:58:0a:f4:01:01 [10.244.1.1/24]",
		"0a:58:0a:f4:01:01 10.244.1.1/255.255.0.0": "0a:58:0a:f4:01:01 [10.244.1.1/16]",
		"0a:58:0a:f4:01:01 10.244.1.1/255.0.255.0": "0a:58:0a:f4:01:01 [] and more",
		"0a:58:0a:f4:01:01 10.244.1.1/33":          "0a:58:0a:f4:01:01 [] and more",
		"0a:58:0a:f4:01:01 fe80::1%eth0":           "0a:58:0a:f4:01:01 [] and more",
		"0a:58:0a:f4:01:01 dynamic":                "0a:58:0a:f4:01:01 [] and more",
		"0a-58-0a-f4-01-01 10.244.1.1":             "[10.244.1.1/32] and more",
		"dynamic 10.244.1.1":                       "[10.244.1.1/32] and more",
		"unknown":                                  "[] and more",
		"":                                         "[]",
	} {
		e := Parse([]string{text})[0]
		have := fmt.Sprint(IPs([]string{text}))
		if e.HasMAC {
			have = HardwareAddr(e.MAC).String() + " " + have
		}
		if e.HasOtherWords {
			have += " and more"
		}
		assert.Equal(t, want, have, text)
	}
}

func FuzzParseAddresses(f *testing.F) {
	f.Add("a:58:a:f4:1:3 10.244.1.3/255.255.255.0 fd00::3/64")
	f.Fuzz(func(t *testing.T, text string) {
		e := Parse([]string{text})[0]
		written := HardwareAddr(e.MAC).String()
		for _, ip := range e.IPs {
			written += " " + ip.String()
		}
		require.Equal(t, []Entry{{MAC: e.MAC, HasMAC: true, IPs: e.IPs}}, Parse([]string{written}))
	})
}
