package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const recordings = "testdata/conformance"

// recording is want.json. Empty and absent fields compare equal.
type recording struct {
	Pods     []recordedPod     `json:"pods,omitempty"`
	Services []recordedService `json:"services,omitempty"`
	PodGroup *recordedGroup    `json:"podGroup,omitempty"`
	State    struct {
		Type   v1.JobConditionType `json:"type"`
		Reason string              `json:"reason"`
	} `json:"state"`
	TableIn []string `json:"tableIn,omitempty"`
}

type recordedMeta struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type recordedPod struct {
	recordedMeta
	SchedulerName string               `json:"schedulerName"`
	RestartPolicy corev1.RestartPolicy `json:"restartPolicy"`
	Containers    []corev1.Container   `json:"containers"`
}

type recordedService struct {
	recordedMeta
	Type      corev1.ServiceType   `json:"type"`
	ClusterIP string               `json:"clusterIP"`
	Selector  map[string]string    `json:"selector"`
	Ports     []corev1.ServicePort `json:"ports"`
}

type recordedGroup struct {
	recordedMeta
	Spec scheduling.PodGroupSpec `json:"spec"`
}

// corrections change the recordings of Ascend Operator's bugs into what this controller does instead.
var corrections = map[string]func(*recording){
	"pytorch-cpu-memory": eachContainer(func(c *corev1.Container) {
		from := &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.annotations['huawei.com/Ascend910']"}
		c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{
			Name: "ASCEND_VISIBLE_DEVICES", ValueFrom: &corev1.EnvVarSource{FieldRef: from},
		})
	}),
	"sidecar": eachContainer(func(c *corev1.Container) {
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool {
			return v.Name == "MASTER_PORT" && v.Value == "1234"
		})
	}),
	"other-scheduler": func(want *recording) {
		want.PodGroup = nil
		for _, pod := range want.Pods {
			delete(pod.Annotations, ascend.AnnotationPodGroup)
			delete(pod.Annotations, ascend.AnnotationTaskSpec)
		}
		eachContainer(func(c *corev1.Container) {
			c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "ASCEND_VISIBLE_DEVICES" })
		})(want)
	},
}

// standIns name, for a job that Ascend Operator wrongly refuses, a case that gives the same objects.
var standIns = map[string]struct {
	name   string
	differ func(*recording)
}{
	"lower-case-roles": {"other-scheduler", func(want *recording) {
		for i := range want.Pods {
			want.Pods[i].SchedulerName = ascend.VolcanoScheduler
		}
	}},
}

func eachContainer(change func(*corev1.Container)) func(*recording) {
	return func(want *recording) {
		for _, pod := range want.Pods {
			for i := range pod.Containers {
				change(&pod.Containers[i])
			}
		}
	}
}

// conformanceCase is one directory of recordings.
type conformanceCase struct {
	name     string
	manifest []byte
	devices  map[string]Placement
	want     recording
	// table is nil if there is none.
	table []byte
}

func readCase(t *testing.T, name string) conformanceCase {
	c := conformanceCase{name: name}
	source := name
	correct := corrections[name]
	if standIn, ok := standIns[name]; ok {
		source = standIn.name
		correct = standIn.differ
	}
	read := func(directory, file string) []byte {
		data, err := os.ReadFile(filepath.Join(recordings, directory, file))
		if !errors.Is(err, os.ErrNotExist) {
			require.NoError(t, err)
		}
		return bytes.ReplaceAll(data, []byte(directory), []byte(name))
	}
	c.manifest = read(name, "job.yaml")
	require.NoError(t, yaml.UnmarshalStrict(read(source, "devices.json"), &c.devices))
	require.NoError(t, yaml.UnmarshalStrict(read(source, "want.json"), &c.want))
	if table := read(source, "hccl.json"); len(table) > 0 {
		var compact bytes.Buffer
		require.NoError(t, json.Compact(&compact, table))
		c.table = compact.Bytes()
	}
	if correct != nil {
		correct(&c.want)
	}
	return c
}

func TestConformance(t *testing.T) {
	t.Parallel()
	manifests, err := filepath.Glob(filepath.Join(recordings, "*", "job.yaml"))
	require.NoError(t, err)
	require.Len(t, manifests, 31)
	for _, manifest := range manifests {
		c := readCase(t, filepath.Base(filepath.Dir(manifest)))
		t.Run(c.name, func(t *testing.T) {
			ns := manual(t)
			makeTableConfigMap(t, ns, c.name)
			if bytes.Contains(c.manifest, []byte("kind: AscendJob")) {
				replayJob(t, ns, c)
			} else {
				replayOtherWorkload(t, ns, c)
			}
			checkDelivery(t, ns, c)
		})
	}
}

func replayJob(t *testing.T, ns *harness.Namespace, c conformanceCase) {
	job := &v1.AscendJob{}
	require.NoError(t, yaml.UnmarshalStrict(c.manifest, job))
	job = ns.Create(job)
	if c.want.PodGroup != nil {
		ns.SetPhase(job, scheduling.PodGroupInqueue)
	}
	ns.AwaitPods(len(c.want.Pods))
	got := record(t, ns)

	for _, name := range slices.Sorted(maps.Keys(c.devices)) {
		ns.RunPod(name, c.devices[name])
	}
	conditions := ns.AwaitReady(c.name, int32(len(c.want.Pods))).Status.Conditions
	got.State.Type = conditions[len(conditions)-1].Type
	got.State.Reason = conditions[len(conditions)-1].Reason
	got.TableIn = c.want.TableIn

	placeholders := []string{string(job.UID), "<uid>"}
	for _, service := range got.Services {
		placeholders = append(placeholders, service.ClusterIP, "<service-ip>")
	}
	wantText, err := yaml.Marshal(c.want)
	require.NoError(t, err)
	gotText, err := yaml.Marshal(got)
	require.NoError(t, err)
	assert.YAMLEq(t, string(wantText), strings.NewReplacer(placeholders...).Replace(string(gotText)))

	file, err := ns.HCCL("ascendjobs", c.name)
	require.NoError(t, err)
	assert.Equal(t, cmp.Or(string(c.table), ranktable.Initializing), string(file), "byte for byte, key order included")
}

func replayOtherWorkload(t *testing.T, ns *harness.Namespace, c conformanceCase) {
	ns.Apply(strings.Replace(string(c.manifest), "namespace: default", "namespace: "+ns.Name, 1))
	table := c.name + ":" + c.name
	if c.name == "volcano-job" {
		table = "vcjob:" + c.name
		createVolcanoJobPods(t, ns, c.name)
	}
	// A Deployment's pods have other names than in the recording, and take its entries in any order.
	entries := slices.Sorted(maps.Keys(c.devices))
	for i, pod := range ns.AwaitPods(len(entries)) {
		ns.RunPod(pod.Name, c.devices[entries[i]])
	}
	ns.AwaitTable(table, "")
	file, err := ns.HCCL("ranktables", table)
	require.NoError(t, err)
	assert.Equal(t, string(c.table), string(file))
}

func checkDelivery(t *testing.T, ns *harness.Namespace, c conformanceCase) {
	harness.Eventually(t, func(t *assert.CollectT) {
		for place, got := range map[string]string{
			"configMap": inConfigMap(t, ns, c.name).table,
			"file":      inDirectory(ns, c.name).table,
		} {
			if slices.Contains(c.want.TableIn, place) {
				assert.Equal(t, string(c.table), got, place)
			} else {
				assert.NotContains(t, got, "completed", place)
			}
		}
	})
}

func record(t *testing.T, ns *harness.Namespace) (got recording) {
	for _, pod := range ns.ListPods(t) {
		next := recordedPod{
			recordedMeta:  recordedMeta{pod.Name, pod.Labels, pod.Annotations},
			SchedulerName: pod.Spec.SchedulerName,
			RestartPolicy: pod.Spec.RestartPolicy,
		}
		for _, container := range pod.Spec.Containers {
			slices.SortStableFunc(container.Env, func(a, b corev1.EnvVar) int { return cmp.Compare(a.Name, b.Name) })
			next.Containers = append(next.Containers, corev1.Container{
				Name: container.Name, Ports: container.Ports, Env: container.Env,
			})
		}
		got.Pods = append(got.Pods, next)
	}
	for _, service := range ns.Services(t) {
		spec := service.Spec
		slices.SortFunc(spec.Ports, func(a, b corev1.ServicePort) int { return cmp.Compare(a.Name, b.Name) })
		got.Services = append(got.Services, recordedService{
			recordedMeta{service.Name, service.Labels, service.Annotations},
			spec.Type, spec.ClusterIP, spec.Selector, spec.Ports,
		})
	}
	for _, group := range ns.PodGroups(t) {
		got.PodGroup = &recordedGroup{recordedMeta{group.Name, group.Labels, group.Annotations}, group.Spec}
	}
	return got
}
