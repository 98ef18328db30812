package validation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var withKueue = layout.Schedulers{Gang: true, Volcano: []string{ascend.VolcanoScheduler}, Kueue: true}

func TestWhatCannotWorkWithKueueIsRejected(t *testing.T) {
	queued := Label(ascend.LabelKueueQueue, "team")
	inRack := PodAnnotation(ascend.AnnotationKueueRequiredTopology, "example.com/rack")
	for name, c := range map[string]struct {
		job   options
		words []string
	}{
		"elastic":    {options{Policy(v1.FailurePolicy{}), Elastic(1, 60)}, []string{"spec.elastic", "queue-name"}},
		"hot switch": {options{Label(ascend.LabelSubHealthy, "hotSwitch")}, []string{"hotSwitch", "queue-name"}},
		"super pods": {
			options{Size(1, 16), Annotation("sp-block", "32"), inRack},
			[]string{"podset-required-topology", "sp-block"},
		},
		"switches": {
			options{Size(1, 8), Label("tor-affinity", "normal-schema"), inRack},
			[]string{"podset-required-topology", "tor-affinity"},
		},
		"two levels": {
			options{inRack, PodAnnotation(ascend.AnnotationKueuePreferredTopology, "zone")},
			[]string{"podset-required-topology", "podset-preferred-topology"},
		},
		"no level":   {options{PodAnnotation(ascend.AnnotationKueueRequiredTopology, "")}, []string{"label key"}},
		"slices":     {options{PodAnnotation("kueue.x-k8s.io/podset-slice-size", "2")}, []string{"not supported"}},
		"queue name": {options{Label(ascend.LabelKueueQueue, "Team_A")}, []string{"queue-name", "RFC 1123"}},
		"time limit": {options{Label(ascend.LabelKueueMaxSeconds, "1h")}, []string{"whole number"}},
		"topology":   {options{inRack, Label("tor-affinity", "null")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			gang := layout.Of(Job(append(options{queued}, c.job...)...))
			err := Check(gang, withKueue).Errors.ToAggregate()
			assert.Equal(t, len(c.words) == 0, err == nil, err)
			for _, word := range c.words {
				assert.ErrorContains(t, err, word)
			}
			assert.Empty(t, Check(gang, layout.DefaultSchedulers()).Errors, "it is valid without Kueue")
		})
	}
}

func TestPlacementChangesWithASuspension(t *testing.T) {
	started := func(job *v1.AscendJob) { job.Status.StartTime = &metav1.Time{} }
	running := layout.Of(Job(started))
	finished := layout.Of(Job(started, func(job *v1.AscendJob) { job.Status.CompletionTime = &metav1.Time{} }))
	for name, change := range map[string]Option{
		"template":        PodAnnotation("a", "b"),
		"Volcano's queue": Scheduling(v1.SchedulingPolicy{Queue: "other"}),
		"Kueue's queue":   Label(ascend.LabelKueueQueue, "other"),
	} {
		require.ErrorContains(t, CheckUpdate(layout.Of(Job(change)), running, withKueue).ToAggregate(),
			"or in the same request", name)
		both := layout.Of(Job(change, Suspended(true)))
		assert.Empty(t, CheckUpdate(both, running, withKueue), name)
		assert.True(t, NeedsSuspension(both, running, withKueue), name)
		assert.False(t, NeedsSuspension(both, finished, withKueue), name)
	}
	assert.False(t, NeedsSuspension(layout.Of(Job(Suspended(true))), running, withKueue))
	assert.NotEmpty(t, CheckUpdate(layout.Of(Job(Suspended(true), Policy(v1.FailurePolicy{}))), running, withKueue))
	assert.NotEmpty(t, CheckUpdate(layout.Of(Job(Suspended(true), Env("A", "1"))), running, withKueue))
	relabelled := layout.Of(Job(Label(ascend.LabelKueueQueue, "other")))
	assert.Empty(t, CheckUpdate(relabelled, running, layout.DefaultSchedulers()))
}
