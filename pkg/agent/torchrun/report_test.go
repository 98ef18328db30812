package torchrun

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	ownError = `step 20/50
[rank1]: Traceback (most recent call last):
[rank1]: RuntimeError: the loss is not a number
`
	peerError = `[rank0]: Traceback (most recent call last):
[rank0]: RuntimeError: Connection closed by peer
`
	report = `W1229 21:08:44.873000 19 api.py:900] Sending process 21 closing signal SIGTERM
E1229 21:08:45.127000 19 api.py:874] failed (exitcode: 1) local_rank: 1 (pid: 22) of binary: /bin/python
Traceback (most recent call last):
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
============================================================
Failures:
[1]:
  rank      : 0 (local_rank: 0)
------------------------------------------------------------
Root Cause (first observed failure):
[0]:
  rank      : 1 (local_rank: 1)
  exitcode  : 1 (pid: 22)
============================================================
`
	summary = "torchrun: failed (exitcode: 1) local_rank: 1 (pid: 22) of binary: /bin/python"
)

func TestWithoutReport(t *testing.T) {
	const importError = "ModuleNotFoundError: No module named 'model'\n"
	for name, c := range map[string]struct{ log, want string }{
		"the first failure, and not its peer's": {ownError + peerError + report, ownError + summary},
		"a peer that prints first":              {peerError + ownError + report, peerError + ownError + summary},
		"an error before the ranks are known":   {importError + report, importError + summary},
		"a process that was killed silently":    {report, summary},
		"an earlier report in the same log": {
			report + importError + report, report[strings.Index(report, "E1229"):] + importError + summary,
		},
	} {
		assert.Equal(t, c.want, strings.Join(WithoutReport(strings.Split(c.log, "\n")), "\n"), name)
	}
}

func TestOtherLogsAreUnchanged(t *testing.T) {
	for name, log := range map[string]string{
		"empty":                       "",
		"no report":                   ownError + "========\n",
		"a script that has gone on":   ownError + report + "upload failed\n",
		"a report without its start":  report[strings.Index(report, "Traceback"):],
		"a report that is incomplete": ownError + report[:strings.Index(report, "Failures")],
	} {
		lines := strings.Split(log, "\n")
		assert.Equal(t, lines, WithoutReport(lines), name)
	}
	assert.Empty(t, WithoutReport(nil))
}
