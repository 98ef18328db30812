package controller

import (
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestOwnWriteBeatsAStaleCache(t *testing.T) {
	r := newRig(t)
	key := r.create()
	at := func(version string) *v1.AscendJob {
		job := r.job(key)
		job.ResourceVersion = version
		return job
	}
	require.NoError(t, r.Caches.Jobs.Store().Update(at("9")))
	r.jobs.Mutation(at("10"))
	assert.Equal(t, "10", r.getJob(key).ResourceVersion)
	require.NoError(t, r.Caches.Jobs.Store().Update(at("11")))
	assert.Equal(t, "11", r.getJob(key).ResourceVersion)
}

func TestEachDecisionIsLoggedOnceAndNoPodHasALine(t *testing.T) {
	r := newRig(t)
	key := r.create(fixture.Policy(v1.FailurePolicy{}), fixture.Size(19, 2))
	var mu sync.Mutex
	var lines []string
	ctx := klog.NewContext(t.Context(), funcr.New(func(_, line string) {
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines, line)
	}, funcr.Options{}))
	syncUntilPodsOf := func(attempt int32) {
		r.eventually(func(t *assert.CollectT) {
			assert.NoError(t, r.syncAndReportPanic(ctx, key))
			status := r.job(key).Status
			assert.True(t, status.Attempt == attempt && status.CurrentPods == 20)
		})
	}
	syncUntilPodsOf(0)
	r.changePod(key.Namespace, "j-worker-7", crash)
	syncUntilPodsOf(1)

	mu.Lock()
	defer mu.Unlock()
	var restarts []string
	for _, line := range lines {
		assert.Contains(t, line, `"job"={"name"="j" "namespace"="default"}`)
		assert.Contains(t, line, `"attempt"=`)
		if strings.Contains(line, `"Restarting gang"`) {
			restarts = append(restarts, line)
		} else {
			assert.NotContains(t, line, "j-worker-")
		}
	}
	require.Len(t, restarts, 1)
	assert.Contains(t, restarts[0], `"attempt"=1 "cause"="PodFailed" "action"="Restart" "pod"="j-worker-7"`)
	assert.Less(t, len(lines), 20)
}
