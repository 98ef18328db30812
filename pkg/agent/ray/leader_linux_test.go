package ray

import (
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCommandRunsOnceAllHaveJoined(t *testing.T) {
	p := newPod(t, "--ray-port=2222", "--ray-workers=2", "--",
		"sh", "-c", `printf '%s|' "$RAY_ADDRESS" "$@" >ran; exit 3`, "sh", "a b", "", "$(X)", "--ray", "--")
	p.joined(1, 10)
	p.start().awaitLog("2 of 3 nodes have joined; waiting for worker-0\n")
	assert.Empty(t, p.read("ran"))
	p.joined(0, 1)
	assert.Equal(t, 3, p.exitCode())
	assert.Equal(t, "127.0.0.1:2222|a b||$(X)|--ray|--|", p.read("ran"))
	assert.Empty(t, p.read("message"), "the command's own message must stay")
	p.assertRayHasEnded()

	assert.Subset(t, p.startArgs(), []string{
		"--head", "--port=2222", "--node-ip-address=127.0.0.1", `--resources={"NPU":0,"ascendjob-leader":1}`,
		"--include-dashboard=false", "--dashboard-host=127.0.0.1",
	})
	assert.Equal(t, "0\n", p.read("stats"))
}

func TestTheUsersSettingsReachRay(t *testing.T) {
	p := newPod(t, "--ray-dashboard-port=8000", "--ray-cpus=2", "--", "true")
	assert.Zero(t, p.start("RAY_USAGE_STATS_ENABLED=1", envStartFlags+"=--num-cpus 7\n--labels=a=b").exitCode())
	assert.Subset(t, p.startArgs(), []string{
		"--dashboard-host=0.0.0.0", "--dashboard-port=8000", "--dashboard-agent-listen-port=0",
	})
	assert.True(t, strings.HasSuffix(p.read("args"), "--num-cpus=2\n--num-cpus\n7\n--labels=a=b\n"), p.read("args"))
	assert.Equal(t, "1\n", p.read("stats"))
}

func TestTheDashboardAgentCannotListen(t *testing.T) {
	p := newPod(t, "--ray-workers=1", "--", "true").start()
	p.awaitLog("waiting for worker-0")
	port := regexp.MustCompile(`agent-listen-port=(\d+)`).FindStringSubmatch(p.read("args"))[1]
	_, err := net.Listen("tcp", "127.0.0.1:"+port)
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
	_, err = net.Dial("tcp", "127.0.0.1:"+port)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestSignalsGoToTheCommandWhileRayRuns(t *testing.T) {
	p := newPod(t, "--", "bash", "-c", `trap 'echo usr1' USR1; trap 'kill -0 $(<raylet.pid) && exit 7' TERM
		echo ready; sleep 1000 & while true; do wait; done`).start()
	p.awaitLog("ready")
	require.NoError(t, p.Process.Signal(syscall.SIGUSR1))
	p.awaitLog("usr1")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 7, p.exitCode())
	p.assertRayHasEnded()
}

func TestACommandMayStopRay(t *testing.T) {
	p := newPod(t, "--", "bash", "-c", `kill $(<raylet.pid); while kill -0 $(<raylet.pid); do sleep 0.01; done; exit 0`)
	assert.Zero(t, p.start().exitCode())
}

func TestAWaitingLeaderEndsWithItsRaylet(t *testing.T) {
	p := newPod(t, "--ray-workers=1", "--", "true").start()
	p.awaitLog("waiting for worker-0")
	require.NoError(t, syscall.Kill(p.pid("raylet"), syscall.SIGKILL))
	assert.Equal(t, 137, p.exitCode())
	assert.Contains(t, p.read("message"), "raylet exited with 137")
}

func TestAWaitingLeaderEndsOnSIGTERM(t *testing.T) {
	p := newPod(t, "--ray-workers=1", "--", "true").start()
	p.awaitLog("waiting for worker-0")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 143, p.exitCode())
	p.assertRayHasEnded()
}

func TestTheTimeoutNamesTheMissingPods(t *testing.T) {
	p := newPod(t, "--ray-workers=8", "--", "true")
	p.joined(2)
	assert.Equal(t, 1, p.start(envJoinSeconds+"=1").exitCode())
	assert.Equal(t, "ascendjob-ray: timed out: 2 of 9 nodes have joined; "+
		"waiting for worker-0, worker-1, worker-3, worker-4, worker-5 and 2 more; "+
		"to wait longer than 1s, set the variable ASCENDJOB_RAY_JOIN_SECONDS", p.read("message"))
	p.assertRayHasEnded()
}

func TestFailuresBeforeTheCommand(t *testing.T) {
	for want, c := range map[string]struct {
		code                      int
		command, env, beforeStart string
	}{
		`no program ray in its PATH, "/none"`:          {code: 127, command: "true", env: "PATH=/none"},
		`cannot run "tru": executable file not found`:  {code: 127, command: "tru", beforeStart: "exit 1"},
		`cannot run "/": is a directory`:               {code: 126, command: "/"},
		"`ray start` exited with 2: No":                {code: 1, command: "true", beforeStart: "echo No; exit 2"},
		"`ray start` has succeeded, but no raylet":     {code: 1, command: "true", beforeStart: "exit 0"},
		"ASCENDJOB_RAY_FLAGS must not have --port":     {code: 1, command: "true", env: envStartFlags + "=--port=1"},
		`ASCENDJOB_RAY_JOIN_SECONDS is "1h"; it must`:  {code: 1, command: "true", env: envJoinSeconds + "=1h"},
		`ASCENDJOB_POD_IP is ""; it must be the pod's`: {code: 1, command: "true", env: EnvPodIP + "="},
		"timed out: cannot count the nodes: `ray status` exited with 1: cat:": {
			code: 1, command: "true", env: envJoinSeconds + "=1", beforeStart: "rm status",
		},
	} {
		t.Run(want, func(t *testing.T) {
			p := newPod(t, "--", c.command)
			p.write("before-start", c.beforeStart)
			assert.Equal(t, c.code, p.start(strings.Fields(c.env)...).exitCode())
			assert.Contains(t, p.read("message"), want)
		})
	}
}
