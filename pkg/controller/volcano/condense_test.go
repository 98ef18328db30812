package volcano

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReasonsThatNameTheirNodeDoNotHideTheOthers(t *testing.T) {
	const rest = "103 Insufficient huawei.com/Ascend910, 6 node(s) had untolerated taint(s)."
	message := func(nodes int) string {
		var list, repeated strings.Builder
		for _, format := range []string{
			"NPUResourceShortage node<a%d.example> has too few", "node b-%d is not super-pod node",
		} {
			for i := range nodes {
				reason := fmt.Sprintf(format, i)
				fmt.Fprintf(&list, "1 %s, ", reason)
				fmt.Fprintf(&repeated, " Reason: %s, such as: [node]...", reason)
			}
		}
		return "0/5000 nodes are unavailable: " + list.String() + rest + repeated.String()
	}
	assert.Equal(t, "Volcano: 0/5000 nodes are unavailable: "+
		"1 NPUResourceShortage node<a0.example> has too few (and 1999 more), "+
		"1 node b-0 is not super-pod node (and 1999 more), "+rest,
		report{message: message(2000)}.asWait().Message)
	assert.Equal(t, message(2), condense(message(2)), "a short message is quoted as it is")
}
