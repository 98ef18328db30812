package ranktable

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzEncodeAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{"", "10.0.0.1", "fe80::1", `a"b\`, "<&>/", "\x00\n\u2028", "昇腾\xff"} {
		f.Add(seed, "x")
		f.Add("x", seed)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		devices := []device10{{ID: a, IP: b, SuperDeviceID: a, Rank: b}, {ID: b, IP: a, SuperDeviceID: b, Rank: a}}
		flat := document10{Status: "completed", ServerCount: a, Version: Format10, Servers: []server10{
			{Devices: devices, HardwareType: a, ID: b, HostIP: a, ContainerIP: b},
			{Devices: devices[:1], HardwareType: b, ID: a, HostIP: b, ContainerIP: a},
		}}
		grouped := document12{document10: flat, SuperPods: []*superPod{{ID: a, Servers: []superPodServer{{ID: b}}}}}
		for _, d := range []document{flat, grouped} {
			assert.Equal(t, string(marshal(d)), string(d.encode()))
		}
	})
}
