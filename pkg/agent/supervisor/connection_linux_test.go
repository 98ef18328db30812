package supervisor

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

func TestFaultsOfItsOwnDoNotAffectTheCommand(t *testing.T) {
	t.Parallel()
	stranger := newFakeServer(t, newCA(t))
	for flag, want := range map[string]string{
		"--token-file=missing":          "reading the pod's token",
		"--ca=garbled":                  "must hold the PEM certificate",
		"--servers=":                    "give --servers",
		"--servers=" + stranger.address: "certificate signed by unknown authority",
		"--step-pattern=(":              "ignoring --step-pattern",
		"--step-pattern=x":              "no group named step",
		"--status-dir=token/x":          "ignoring --status-dir",
	} {
		p := newPod(t, "read; echo trained", "--complaint=0", flag).start()
		await(t, want, func() bool { return strings.Contains(p.stderr.String(), want) })
		p.proceed()
		assert.Zero(t, p.exitCode(), flag)
		assert.Equal(t, "trained\n", p.stdout.String())
		assert.Regexp(t, "^"+prefix+".*\n$", p.stderr.String())
	}
	assert.Empty(t, stranger.seenTokens())
}

func TestAnOutageIsMentionedOnceAndOnlyIfItLasts(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--complaint=1h": "^$",
		"--complaint=0":  "^" + prefix + "no connection.* answered 503: starting  up\n$",
	} {
		p := newPod(t, "read", flag)
		p.server.disconnect(unavailable)
		p.start()
		await(t, "retries", func() bool { return len(p.server.seenTokens()) >= 3 })
		p.write("renewed", "second")
		require.NoError(t, os.Rename(p.path("renewed"), p.path("token")))
		await(t, "the new token", func() bool { return slices.Contains(p.server.seenTokens(), "Bearer second") })
		p.server.disconnect(nil)
		p.server.awaitPhase(0, heartbeat.Running)
		p.proceed()
		assert.Zero(t, p.exitCode())
		assert.Regexp(t, want, p.stderr.String())
	}
}

func TestFollowsTheLeader(t *testing.T) {
	t.Parallel()
	p := newPod(t, "read")
	leader := newFakeServer(t, p.server.ca)
	stranger := newFakeServer(t, newCA(t))
	p.server.disconnect(redirectTo(stranger.address))
	p.start()
	await(t, "retries", func() bool { return len(p.server.seenTokens()) >= 2 })
	assert.Empty(t, stranger.seenTokens(), "a leader needs the server's certificate too")

	p.server.disconnect(redirectTo(leader.address))
	leader.direct(stopFor(1))
	leader.awaitBarrier(1)
	assert.Equal(t, "Bearer first", leader.seenTokens()[0])

	// After a failover, the new leader gets the whole state, and finishes the restart.
	p.server.disconnect(nil)
	leader.disconnect(unavailable)
	p.server.awaitBarrier(1)
	p.server.direct(startOf(1))
	p.server.awaitPhase(1, heartbeat.Running)
}

func TestTriesEachAddress(t *testing.T) {
	t.Parallel()
	p := newPod(t, "read")
	follower := newFakeServer(t, p.server.ca)
	follower.disconnect(redirectTo("not an address"))
	p.Args = slices.Insert(p.Args, slices.Index(p.Args, "--"), "--servers="+follower.address+","+p.server.address)
	p.start().server.awaitPhase(0, heartbeat.Running)
	assert.NotEmpty(t, follower.seenTokens())
}

func TestAGarbledDirectiveOnlyEndsTheConnection(t *testing.T) {
	t.Parallel()
	p := newPod(t, "read").start()
	for i, text := range []string{`{"attempt":5,"start":"yes"}` + "\n", strings.Repeat(" ", 2*heartbeat.MaxLineBytes)} {
		await(t, "a connection", func() bool { return len(p.server.seenTokens()) > i })
		p.server.locked(func() { _, _ = io.WriteString(p.server.conn, text) })
	}
	await(t, "a third connection", func() bool { return len(p.server.seenTokens()) > 2 })
	p.proceed()
	assert.Zero(t, p.exitCode())
}

func TestTheLargestReportFitsInALine(t *testing.T) {
	group := heartbeat.Operation{Group: strings.Repeat("<", heartbeat.MaxGroupIDBytes)}
	groups := slices.Repeat([]heartbeat.Operation{group}, heartbeat.MaxGroups)
	line, err := encode(heartbeat.Report{
		Exit:  &heartbeat.Exit{Message: strings.Repeat("<", heartbeat.MaxMessageBytes)},
		Signs: heartbeat.Signs{Collectives: &heartbeat.Collectives{Age: 5, Waiting: groups, Idle: groups}},
	})
	require.NoError(t, err)
	assert.LessOrEqual(t, len(line), heartbeat.MaxLineBytes)
	assert.Contains(t, string(line), `"collectives":{"age":5}`)
}
