package ascendjob

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/install"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/limits"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestWhateverIsAcceptedCanBeReadAndRun(t *testing.T) {
	const jobs = 400
	server := newTestServer()
	generator := newJobGenerator(t)
	accepted := 0
	supervised := 0
	for seed := range uint64(jobs) {
		document := generator.job(rand.New(rand.NewPCG(seed, 0)))
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if server.exercise(t, document) {
				accepted++
				supervised += bytes.Count(document, []byte(`"supervisor":{`))
			}
		})
	}
	require.Greater(t, accepted, jobs/4, "too few jobs are accepted for the test to show anything")
	require.Less(t, accepted, jobs)
	require.Positive(t, supervised)
}

// FuzzJob changes a job's bytes, and FuzzGeneratedJob its fields.
func FuzzJob(f *testing.F) {
	generator := newJobGenerator(f)
	for seed := range uint64(20) {
		f.Add(generator.job(rand.New(rand.NewPCG(seed, 1))))
	}
	server := newTestServer()
	f.Fuzz(func(t *testing.T, document []byte) { server.exercise(t, document) })
}

func FuzzGeneratedJob(f *testing.F) {
	f.Add(uint64(0))
	server := newTestServer()
	generator := newJobGenerator(f)
	f.Fuzz(func(t *testing.T, seed uint64) { server.exercise(t, generator.job(rand.New(rand.NewPCG(seed, 2)))) })
}

// testServer takes a job through the steps of a create. It is lenient, and its cluster accepts every template.
type testServer struct {
	codec    runtime.Codec
	strategy strategy
}

func newTestServer() testServer {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	return testServer{
		codec: serializer.NewCodecFactory(scheme).LegacyCodec(v1.SchemeGroupVersion),
		strategy: strategy{ObjectTyper: scheme, rules: Rules{
			Schedulers:     layout.DefaultSchedulers(),
			Templates:      NewTemplateChecker(acceptingCluster{}),
			Lenient:        true,
			NativeSidecars: true,
		}},
	}
}

type acceptingCluster struct {
	coreclient.PodTemplateInterface
}

func (acceptingCluster) Create(context.Context, *corev1.PodTemplate,
	metav1.CreateOptions) (*corev1.PodTemplate, error) {
	return &corev1.PodTemplate{}, nil
}

// exercise reports whether a job is accepted, and if so does with it all that the server and its clients would.
func (s testServer) exercise(t *testing.T, document []byte) bool {
	defer func() {
		if t.Failed() {
			t.Logf("the job: %.5000s", document)
		}
	}()
	if limits.Check(document, func() *v1.AscendJob { return nil }) != nil {
		return false
	}
	object, _, err := NamingFields(s.codec).Decode(document, &jobKind, nil)
	job, isJob := object.(*mindxdl.AscendJob)
	if err != nil || !isJob {
		return false
	}
	job.Namespace = "n"
	job.ManagedFields = nil // The field manager writes them anew.
	rest.WipeObjectMetaSystemFields(job)
	rest.FillObjectMetaSystemFields(job)
	ctx := request.WithNamespace(t.Context(), job.Namespace)
	if enforceLimits(ctx, job, nil) != nil || rest.BeforeCreate(s.strategy, ctx, job) != nil {
		return false
	}

	stored := s.requireReadable(t, job)
	_, err = columns.ConvertToTable(ctx, stored, nil)
	require.NoError(t, err)
	require.NoError(t, enforceLimits(ctx, stored.DeepCopy(), nil), "the stored job is still within the limits")
	run(t, versioned(stored))
	return true
}

// unprintableAsYAML finds the characters that Kubernetes accepts in every object, although its YAML library cannot
// print them. A job may have them too, as it may under Ascend Operator.
var unprintableAsYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{fffe}\x{ffff}]`)

// requireReadable returns the job as the store gives it back.
func (s testServer) requireReadable(t *testing.T, job *mindxdl.AscendJob) *mindxdl.AscendJob {
	encoded, err := runtime.Encode(s.codec, job)
	require.NoError(t, err)
	require.True(t, utf8.Valid(encoded))
	stored, err := runtime.Decode(s.codec, encoded)
	require.NoError(t, err)
	for key, role := range job.Spec.ReplicaSpecs {
		before := render.PodRequests(&role.Template.Spec)
		template := stored.(*mindxdl.AscendJob).Spec.ReplicaSpecs[key].Template
		require.True(t, equality.Semantic.DeepEqual(before, render.PodRequests(&template.Spec)), "a quantity changed")
	}

	list := fmt.Appendf(nil, `{"apiVersion":"mindxdl.gitee.com/v1","kind":"AscendJobList","items":[%s]}`, encoded)
	_, err = runtime.Decode(s.codec, list)
	require.NoError(t, err, "client-go reads the list")
	generic, err := runtime.Decode(unstructured.UnstructuredJSONScheme, list)
	require.NoError(t, err, "kubectl reads the list")
	if !unprintableAsYAML.Match(list) {
		_, err = yaml.Marshal(generic)
		require.NoError(t, err, "kubectl prints the list as YAML")
		_, err = yaml.JSONToYAML(list)
		require.NoError(t, err, "the server sends the list as YAML")
	}
	var event any
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"object":{"rows":[{"object":%s}]}}`, encoded), &event),
		"a client reads a Table in a watch event")
	return stored.(*mindxdl.AscendJob)
}

// run plays the controller while the job starts, loses a pod and waits for a day.
func run(t *testing.T, job *v1.AscendJob) {
	// Larger jobs only repeat the same pods.
	const maxPods = 6
	observed := lifecycle.Observed{Schedulers: layout.DefaultSchedulers(), Now: job.CreationTimestamp.Time}
	groups := volcano.State{Installed: true, Queue: &scheduling.Queue{}}
	var members []*ranktable.PodInfo
	for round := range 8 {
		observed.Gang = layout.Current(job)
		require.NoError(t, observed.Gang.Validate())
		observed.Table = ranktable.Build(ranktable.SpecOf(observed.Gang), members)
		observed.Gate = groups
		observed.Scheduler = groups.Scheduler()
		decision := lifecycle.Decide(observed)
		require.Nil(t, checkStatusLimits(&decision.Status, &job.Status), "the controller can write its status")
		job.Status = decision.Status

		renderer := render.New(observed.Gang, observed.Schedulers)
		if decision.Reservation == gate.Create {
			groups.PodGroup = render.New(decision.Members, observed.Schedulers).PodGroup()
			groups.PodGroup.Status.Phase = scheduling.PodGroupInqueue
		}
		if decision.CreateService {
			observed.Service = renderer.Service("10.96.0.1")
		}
		if observed.Gang.Worker() != nil {
			larger := int32(observed.Gang.Workers() + 1)
			probing := &v1.AscendJobStatus{Elastic: &v1.ElasticStatus{ProbedWorkers: larger}}
			renderer.Placeholder(renderer.ProbeGroup(probing), 0)
		}
		for _, wanted := range decision.CreatePods[:min(len(decision.CreatePods), maxPods-len(members))] {
			pod := renderer.Pod(wanted.Replica, render.PodOptions{Version: job.Status.Attempt, LeaderIP: "10.96.0.1"})
			pod.UID = types.UID(fmt.Sprint(len(members)))
			pod.Spec.NodeName = fmt.Sprint("node-", len(members))
			chips := fixture.Chips(len(members), int(min(wanted.Replica.Role.NPUs.Count, 16)))
			maps.Copy(pod.Annotations, fixture.Reported(chips))
			fixture.Start(pod, "172.16.0.1")
			observed.Pods = append(observed.Pods, pod)
			members = append(members, ranktable.NewPodInfo(pod, nil))
		}
		if round == 5 && len(observed.Pods) > 0 {
			fixture.Exit(observed.Pods[0], 137)
		} else if round > 5 {
			observed.Now = observed.Now.Add(24 * time.Hour)
		}
	}
}
