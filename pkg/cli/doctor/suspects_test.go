package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

func TestNodesAreNotOKWhileOneKeepsFailing(t *testing.T) {
	s := healthy(t)
	objects := []runtime.Object{s.nodes.value[0], s.nodes.value[1]}
	for i := range 4 {
		job := it.Job("team", fmt.Sprint("job-", i), v1.JobFailed, 1, 8)
		objects = append(objects, it.Crash(job, "master-0", "b", 1, time.Hour))
	}
	s.suspects.value = it.Cluster(objects...).Suspects
	findings := checkNodes(s)
	require.Len(t, findings, 1)
	assert.Equal(t, Warning, findings[0].Status)
	assert.Contains(t, findings[0].Message, "4 different jobs began on b")
	assert.Contains(t, findings[0].Advice, "`kubectl drain b ")

	s.nodes.value[1].Spec.Unschedulable = true
	s.suspects.value = it.Cluster(objects...).Suspects
	findings = checkNodes(s)
	require.Len(t, findings, 1)
	assert.Equal(t, Note, findings[0].Status)
	assert.Contains(t, findings[0].Advice, "cordoned already")
}
