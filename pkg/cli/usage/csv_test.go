package usage

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func csvOf(t *testing.T, view View) string {
	var out strings.Builder
	require.NoError(t, view.WriteCSV(&out))
	return out.String()
}

func TestCSV(t *testing.T) {
	const header = "jobs,npuHours,running,hung,restarting,starting,unknown,queuedHours,restarts,restartsOther," +
		"restartsPodFailed,restartsHung,restartsDeviceFault,restartsNodeLost,restartsPodDisrupted,restartsPodDeleted," +
		"restartsStartTimeout,restartsSuspended,restartsResized,restartsRequested,restartsEvicted,restartsEarlier\n"
	jobs := aDay()
	jobs[1].Status.QueuedSeconds = hour / 2
	restarted(1, "FromALaterRelease")(jobs[1])
	assert.Equal(t, "namespace,job,queue,state,"+header+
		"b,llama,gold,Running,1,64,40,0,0,0,24,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0\n"+
		"a,llama,gold,Running,1,30,26,0,3,1,0,0,3,0,2,0,0,1,0,0,0,0,0,0,0,0\n"+
		"a,bert,default,Running,1,9.0022,1,8,0,0.0022,0,0.5,1,1,0,0,0,0,0,0,0,0,0,0,0,0\n",
		csvOf(t, viewOf(ByJob, jobs...)))
	assert.Equal(t, "queue,"+header, csvOf(t, viewOf(ByQueue)))
	assert.Subset(t, csvCauses, lifecycle.RestartCauses)
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	cell := func(name string) string {
		file := csvOf(t, viewOf(ByQueue, job("a", "j", name, v1.NPUSeconds{})))
		records, err := csv.NewReader(strings.NewReader(file)).ReadAll()
		require.NoError(t, err)
		require.Len(t, records, 2)
		return records[1][0]
	}
	for _, name := range []string{
		`=HYPERLINK("x","y")`, "+1", "-1", "@SUM(A1)", " =1", "＝1", "'quoted", "１２",
		"007", "1e5", "1e-5", "3-4", "1.10", "2026-03-02", "2pm", "1-jan", "mar-1", "sept2", "DEC-2025", "true",
	} {
		assert.Equal(t, "'"+name, cell(name))
	}
	for _, name := range []string{"team-a", "910b", "7b-llama", "e2e", "t1", "may", "marketing-1", `a,"b"`, "训练"} {
		assert.Equal(t, name, cell(name))
	}
	assert.Equal(t, "' =1", cell("\t=1"))
	assert.Equal(t, `a\r =1\x3b=2`, cell("a\r\n=1;=2"))
}
