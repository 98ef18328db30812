package validation

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestRestartSettingsWithoutEffect(t *testing.T) {
	retries := Label("fault-retry-times", "3")
	force := Label("fault-scheduling", "force")
	podScope := Policy(v1.FailurePolicy{RestartScope: v1.RestartScopePod})
	const addLabel = "add fault-scheduling: force"
	checkWarnings(t, map[string]warningCase{
		"OnFailure with a limit":     {options{Restart("OnFailure"), Backoff(3)}, "use restartPolicy ExitCode"},
		"Always with a limit":        {options{Restart("Always"), Backoff(3), force}, "restartPolicy Always"},
		"OnFailure alone":            {options{Restart("OnFailure")}, ""},
		"OnFailure under the plugin": {options{Restart("OnFailure"), Backoff(3), force, retries}, ""},
		"ExitCode with a limit":      {options{Restart("ExitCode"), Backoff(3)}, ""},
		"retries alone":              {options{retries}, addLabel},
		"retries, turned off":        {options{retries, Label("fault-scheduling", "off")}, addLabel},
		"no retries":                 {options{Label("fault-retry-times", "0")}, ""},
		"retries under the plugin":   {options{retries, force}, ""},
		"the label is on the pods":   {options{retries, podLabel("fault-scheduling", "grace")}, ""},
		"retries only on the pods": {
			options{force, podLabel("fault-retry-times", "3")}, "set it in the job's metadata.labels",
		},
		"the job and its pods differ": {options{force, podLabel("fault-scheduling", "grace")}, "follows neither"},
		"another scheduler": {
			options{retries, force, Scheduler("default-scheduler")}, "Volcano does not schedule",
		},
		"rescheduling alone":          {options{Label("pod-rescheduling", "on")}, addLabel},
		"rescheduling under a policy": {options{Label("pod-rescheduling", "on"), podScope}, ""},
		"an exit on sub-health alone": {options{Label("subHealthyStrategy", "graceExit")}, addLabel},
	})
}

func TestSettingsInTheWrongPlace(t *testing.T) {
	const (
		queueKey = "scheduling.volcano.sh/queue-name"
		setQueue = `set spec.runPolicy.schedulingPolicy.queue to "research"`
		setClass = `set spec.runPolicy.schedulingPolicy.priorityClass to "high"`
	)
	podClass := Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "high" })
	research := Scheduling(v1.SchedulingPolicy{Queue: "research"})
	high := Scheduling(v1.SchedulingPolicy{PriorityClass: "high"})
	other := Scheduler("default-scheduler")
	checkWarnings(t, map[string]warningCase{
		"a queue on the job":      {options{Annotation(queueKey, "research")}, setQueue},
		"a queue on the pods":     {options{PodAnnotation(queueKey, "research")}, setQueue},
		"a queue as a label":      {options{Label("volcano.sh/queue-name", "research")}, setQueue},
		"a queue in both places":  {options{Annotation(queueKey, "research"), research}, ""},
		"Kueue's queue":           {options{Label("kueue.x-k8s.io/queue-name", "research")}, "--enable-kueue"},
		"the user's own label":    {options{Label("queue", "research")}, ""},
		"a queue without Volcano": {options{research, other}, "gets no Volcano PodGroup"},
		"a class on the pods":     {options{podClass}, setClass},
		"a class by annotation": {
			options{Annotation("scheduling.volcano.sh/priority-class-name", "high")}, setClass,
		},
		"a class in both places":    {options{podClass, high}, ""},
		"pod class without Volcano": {options{podClass, other}, ""},
		"job class without Volcano": {options{high, other}, "set priorityClassName in the pod templates"},
		"a gang size on the pods": {
			options{PodAnnotation("scheduling.volcano.sh/group-min-member", "2")}, "minAvailable",
		},
		"another PodGroup": {options{PodAnnotation("scheduling.k8s.io/group-name", "mine")}, "is replaced"},
		"a block on the pods": {
			options{Size(1, 16), PodAnnotation("sp-block", "32")}, "the job's metadata.annotations",
		},
		"a strategy on the pods": {
			options{PodAnnotation("recover-strategy", "retry")}, "the job's metadata.annotations",
		},
		"a policy on one role": {
			options{PodAnnotation("huawei.com/schedule_policy", "chip8-node8", "Worker")}, "differs between the roles"},
		"a label as an annotation": {options{Annotation("subHealthyStrategy", "ignore")}, "move it to metadata.labels"},
		"the host network": {
			options{Pod(func(pod *corev1.PodSpec) { pod.HostNetwork = true })}, "status.hostIP",
		},
	})
}

func TestSharedHostnames(t *testing.T) {
	nameOf := func(length int) Option { return Named(strings.Repeat("a", length)) }
	tensorflow := Framework("tensorflow", "Chief")
	checkWarnings(t, map[string]warningCase{
		"one digit fits":        {options{nameOf(54), Size(10, 8)}, ""},
		"two digits do not":     {options{nameOf(54), Size(11, 8)}, "at most 53 characters"},
		"two digits fit":        {options{nameOf(53), Size(100, 8)}, ""},
		"four digits do not":    {options{nameOf(53), Size(1001, 8)}, "at most 51 characters"},
		"no digit fits":         {options{nameOf(55), Size(2, 8), tensorflow}, "at most 54 characters"},
		"one Worker needs none": {options{nameOf(55), Size(1, 8), tensorflow}, ""},
		"the template's hostname": {
			options{Pod(func(pod *corev1.PodSpec) { pod.Hostname = "train" })}, "the same hostname",
		},
		"the node's hostname": {
			options{nameOf(54), Size(12, 0), Pod(func(pod *corev1.PodSpec) { pod.HostNetwork = true })}, ""},
	})
}
