//go:build resilience

package resilience

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/move"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// movingSite starts on an external etcd, so that its sandbox can run every back end. It has one running job.
type movingSite struct {
	*harness.Namespace
	t    *testing.T
	etcd *harness.Etcd
	pods map[string]types.UID
}

func startMovingSite(t *testing.T) *movingSite {
	external := harness.StartEtcd(t, 1)
	cluster := harness.Start(t, append(harness.ServerArgs(external.Flags...), "--simulate", "none")...)
	s := &movingSite{Namespace: cluster.NewNamespace(t), t: t, etcd: external}
	s.Admit(Job(Named("running"), Size(1, 2)))
	s.RunPods(2)
	s.AwaitReady("running", 2)
	s.AwaitTable("running", "")
	s.pods = s.LivePods()
	return s
}

func (s *movingSite) command(args ...string) *exec.Cmd {
	return s.Tool(s.t.Context(), append([]string{"move-store", "--timeout", harness.Timeout.String()}, args...)...)
}

func (s *movingSite) run(args ...string) harness.Output { return harness.Run(s.command(args...), "") }

// killAt kills the command as soon as it prints some words.
func (s *movingSite) killAt(words string, args ...string) {
	command := s.command(args...)
	out, err := command.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, command.Start())
	found := false
	for lines := bufio.NewScanner(out); !found && lines.Scan(); {
		found = strings.Contains(lines.Text(), words)
	}
	_ = command.Process.Kill() // At its last step, it may have ended.
	_ = command.Wait()
	require.True(s.t, found, "the command has not printed %q", words)
}

// killServerAt kills the server as soon as the identity in the external etcd has some words. The function that it
// returns gives the stage at which the move then was.
func (s *movingSite) killServerAt(words string) (await func() state.Migration) {
	changes := s.etcd.Watch(s.t.Context(), etcd.DefaultPrefix+"/store")
	stage := make(chan state.Migration, 1)
	go func() {
		defer close(stage)
		for change := range changes {
			if strings.Contains(fmt.Sprint(change.Events), words) {
				s.KillServer(s.t)
				stage <- s.record(s.t).Migration
				return
			}
		}
	}()
	return func() state.Migration {
		select {
		case at := <-stage:
			return at
		case <-time.After(harness.Timeout):
			return "not killed"
		}
	}
}

func (s *movingSite) record(t require.TestingT) state.Record {
	record, err := state.ReadRecord(s.t.Context(), s.Kube.CoreV1().ConfigMaps(names.DefaultNamespace))
	require.NoError(t, err)
	return record
}

// jobs returns the jobs by name, without their versions, and the version of the list.
func (s *movingSite) jobs() (map[string]v1.AscendJob, string) {
	list, err := s.Jobs.List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	jobs := map[string]v1.AscendJob{}
	for _, job := range list.Items {
		job.ResourceVersion = ""
		jobs[job.Name] = job
	}
	return jobs, list.ResourceVersion
}

func suspendedJob(name string) *v1.AscendJob {
	job := Job(Named(name))
	job.Namespace = ""
	job.UID = ""
	job.Spec.RunPolicy.Suspend = ptr.To(true)
	return job
}

// assertKept checks that a move to a back end keeps the jobs and their pods, and leaves nothing behind.
func (s *movingSite) assertKept(to store.Kind, moveJobs func()) {
	t := s.t
	t.Helper()
	before, version := s.jobs()
	oldID := s.record(t).ID
	moveJobs()

	record := s.record(t)
	assert.Equal(t, to, record.Storage)
	assert.NotEqual(t, oldID, record.ID)
	s.assertNoMove()
	s.assertExpired(version)
	after, _ := s.jobs()
	delete(before, "racing") // raceWrites checks this one.
	delete(after, "racing")
	assert.Equal(t, before, after)
	s.AwaitCollector(s.pods)
	assert.Equal(t, s.pods, s.LivePods())
}

func (s *movingSite) assertNoMove() {
	record := s.record(s.t)
	assert.Empty(s.t, record.Migration)
	assert.Zero(s.t, record.Move)
	parts, err := s.Kube.CoreV1().ConfigMaps("").List(s.t.Context(), metav1.ListOptions{LabelSelector: move.PartLabel})
	require.NoError(s.t, err)
	assert.Empty(s.t, parts.Items)
}

func (s *movingSite) assertExpired(version string) {
	options := metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: ptr.To(int64(harness.Timeout.Seconds()))}
	events, err := s.Jobs.Watch(s.t.Context(), options)
	if err == nil {
		defer events.Stop()
		first := <-events.ResultChan()
		require.Equal(s.t, watch.Error, first.Type, "a watch goes on from the old store's version %s", version)
		err = apierrors.FromObject(first.Object)
	}
	assert.True(s.t, apierrors.IsResourceExpired(err), "%v", err)
}

// raceWrites annotates the job "racing" through a replica, again and again. The function that it returns stops that,
// and checks that the job has every annotation that the replica has acknowledged.
func (s *movingSite) raceWrites(replica *harness.Replica) (check func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	var writers sync.WaitGroup
	var acknowledged sync.Map
	started := make(chan struct{})
	markStarted := sync.OnceFunc(func() { close(started) })
	for writer := range 2 {
		count := 0
		write := func(ctx context.Context) {
			count++
			key := fmt.Sprintf("w%d-%d-%d", replica.Process.Pid, writer, count)
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:""}}}`, key)
			err := replica.MindxdlV1().RESTClient().Patch(types.MergePatchType).MaxRetries(0).
				Namespace(s.Name).Resource("ascendjobs").Name("racing").Body(patch).Do(ctx).Error()
			if err == nil {
				acknowledged.Store(key, true)
				markStarted()
			}
		}
		writers.Go(func() { wait.UntilWithContext(ctx, write, 5*time.Millisecond) })
	}
	select {
	case <-started:
	case <-time.After(harness.Timeout):
		require.Fail(s.t, "the replica takes no write")
	}
	return func() {
		stop()
		writers.Wait()
		jobs, _ := s.jobs()
		for key := range acknowledged.Range {
			assert.Contains(s.t, jobs["racing"].Annotations, key)
		}
	}
}
