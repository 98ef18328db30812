package validation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

type options = []Option

func check(job options) Report { return Check(layout.Of(Job(job...)), layout.DefaultSchedulers()) }

func policy(name string) Option { return Annotation(ascend.AnnotationSchedulePolicy, name) }

func mount(path string) Option {
	return Container(func(c *corev1.Container) {
		c.VolumeMounts = []corev1.VolumeMount{{Name: "mine", MountPath: path}}
	})
}

var mindspore = Framework("mindspore", "Scheduler")

func TestRejected(t *testing.T) {
	for want, job := range map[string]options{
		`metadata.labels[framework]: Required value: must be mindspore, pytorch or tensorflow`: {
			func(job *v1.AscendJob) { job.Labels = nil },
		},
		`"jax": supported values: "mindspore", "pytorch", "tensorflow"`: {Label("framework", "jax")},
		`did you mean "pytorch"?`:           {Label("framework", "PyTorch")},
		`spec.replicaSpecs: Required value`: {Without("Master"), Without("Worker")},
		`spec.replicaSpecs[Chief]: Unsupported value: "Chief": supported values: "Master", "Worker"`: {
			Role("Chief", 1, 2),
		},
		`spec.replicaSpecs[\x1b]: Unsupported value`:                                       {Role("\x1b", 1, 2)},
		`spec.replicaSpecs[worker]: Invalid value: "worker": is the same role as "Worker"`: {Role("worker", 1, 2)},
		`spec.replicaSpecs[Master]: Required value: a pytorch job needs one Master`:        {Without("Master")},
		`spec.replicaSpecs[Scheduler]: Required value`: {
			mindspore, Without("Scheduler"), Role("Worker", 1, 2),
		},
		`spec.replicaSpecs[Master].replicas: Invalid value: 2: must be 1`: {Role("Master", 2, 2)},
		`spec.replicaSpecs[Master].replicas: Invalid value: 0: must be 1`: {Role("Master", 0, 2)},
		`spec.replicaSpecs[Worker].replicas: Invalid value: -1`:           {Size(-1, 2)},
		`Invalid value: 20001: must be between 0 and 20000`:               {Size(20001, 2)},
		`Invalid value: 1025: must be at most 1024`:                       {Size(1, 1025)},
		`containers: Required value: one container must be named "ascend"`: {
			Container(func(c *corev1.Container) { c.Name = "main" }),
		},
		`containers[0].image: Required value`:           {Container(func(c *corev1.Container) { c.Image = "" })},
		`must not have leading or trailing whitespace`:  {Container(func(c *corev1.Container) { c.Image += " " })},
		`restartPolicy: Unsupported value: "Sometimes"`: {Restart("Sometimes")},
		`initContainers[0].image: Invalid value`: {
			Pod(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{{Image: "busybox "}} }),
		},
		`finalizers[0]: Invalid value: "hold": must have a domain`: {
			Replica(func(spec *v1.ReplicaSpec) { spec.Template.Finalizers = []string{"hold"} }),
		},
		`nodeName: Forbidden`: {Pod(func(pod *corev1.PodSpec) {
			pod.NodeName = "n"
			pod.SchedulingGates = []corev1.PodSchedulingGate{{Name: "g"}}
		})},
		`spec.rankTable.mountPath: Invalid value: "config"`: {Delivered(v1.RankTableDelivery{MountPath: "config"})},
		`spec.rankTable.timeoutSeconds: Invalid value: 0`: {
			Delivered(v1.RankTableDelivery{TimeoutSeconds: ptr.To[int32](0)}),
		},
		`spec.rankTable.refresh: Invalid value: false: must be true`: {
			Delivered(v1.RankTableDelivery{}), Label("subHealthyStrategy", "hotSwitch"),
		},
		`volumeMounts[0].mountPath: Invalid value: "/user/serverid/devindex/config/": ` +
			`the volume "mine" is where spec.rankTable.mountPath`: {
			Delivered(v1.RankTableDelivery{}), mount("/user/serverid/devindex/config/"),
		},
		`Invalid value: "/t/hccl.json": the volume "mine"`: {
			Delivered(v1.RankTableDelivery{MountPath: "/t/"}), mount("/t/hccl.json"),
		},
		`initContainers[0].name: Invalid value: "ranktable-agent"`: {
			Delivered(v1.RankTableDelivery{}),
			Pod(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{{Name: "ranktable-agent"}} }),
		},
		`spec.rankTable.mountPath: Invalid value: "/etc"`: {Delivered(v1.RankTableDelivery{MountPath: "/etc"})},
		`volumeDevices[0].devicePath`: {
			Delivered(v1.RankTableDelivery{MountPath: "/t"}),
			Container(func(c *corev1.Container) { c.VolumeDevices = []corev1.VolumeDevice{{DevicePath: "/t"}} }),
		},
		`spec.successPolicy: Unsupported value`: {
			func(job *v1.AscendJob) { job.Spec.SuccessPolicy = "Any" },
		},
		`spec.runPolicy.cleanPodPolicy: Unsupported value`: {Clean("none")},
		`spec.runPolicy.activeDeadlineSeconds`:             {Deadline(-1)},
		`spec.runPolicy.ttlSecondsAfterFinished`:           {TTL(-1)},
		`spec.runPolicy.schedulingPolicy.queue`:            {Scheduling(v1.SchedulingPolicy{Queue: "My Queue"})},
		`spec.runPolicy.schedulingPolicy.minAvailable`: {
			Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](-1)}),
		},
		`metadata.labels[scaleout-type]: Unsupported value: "ib"`:   {Label("scaleout-type", "ib")},
		`metadata.labels[fault-retry-times]: Invalid value: "many"`: {Label("fault-retry-times", "many")},
		`metadata.labels[mind-cluster/group-name]: Required value`: {
			Label(ascend.LabelScalingRule, "rule"), MindIE,
		},
		`metadata.name: Invalid value: "a.b"`:                          {Named("a.b")},
		`metadata.name: Invalid value: "7b": must start with a letter`: {Named("7b")},
		`at most 54 lower-case letters, digits and hyphens`:            {Named(strings.Repeat("a", 55))},
		`spec.replicaSpecs: Too many: 9`: {func(job *v1.AscendJob) {
			for i := range 7 {
				Role(v1.ReplicaType(fmt.Sprint(i)), 1, 1)(job)
			}
		}},
	} {
		assert.ErrorContains(t, check(job).Errors.ToAggregate(), want)
	}
}

func TestAcceptedWithoutWarnings(t *testing.T) {
	for name, job := range map[string]options{
		"an ordinary job":          {Size(3, 8)},
		"a mount beside the table": {Delivered(v1.RankTableDelivery{MountPath: "/t"}), mount("/table")},
		"no Workers":               {Size(0, 8)},
		"the most Workers":         {Size(20000, 8)},
		"no NPUs":                  {Size(1, 0)},
		"the longest name":         {Named(strings.Repeat("a", 54))},
		"lower-case roles":         {Without("Master"), Without("Worker"), Role("master", 1, 8), Role("WORKER", 1, 8)},
		"no queue":                 {Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](3)})},
		"a lone MindSpore Worker":  {mindspore, Without("Scheduler"), Role("Worker", 1, 1), Named("7b.v2")},
		"a Scheduler without NPUs": {
			Size(2, 16), Role("Master", 1, 0), mindspore, policy("chip2-node16-sp"), Annotation("sp-block", "32"),
		},
		"MindIE":     {MindIE, Size(1, 8)},
		"soft share": {SoftShare(30)},
		"A5": {
			Resource(ascend.ResourceA5, 8), policy(ascend.PolicyA5Rack),
			Annotation("sp-block", "8"), Annotation("ra-block", "8"),
		},
		"any count, off Volcano": {Size(1, 3), Accelerator("module"), Scheduler("default-scheduler")},
		"any count, off the plugin": {
			Size(1, 3), Accelerator("module"), Scheduling(v1.SchedulingPolicy{MinResources: &corev1.ResourceList{}}),
		},
		"a policy beats the selector": {Size(1, 3), Accelerator("module"), policy("chip8-node8")},
		"a pod that skips the plugin": {
			Size(2, 2), Role("Master", 1, 0), MindIE, policy("chip2-node16"),
			PodAnnotation(ascend.AnnotationSkipPlugin, "enabled", "Master"),
		},
	} {
		assert.Equal(t, Report{}, check(job), name)
	}
}

func TestWarned(t *testing.T) {
	for want, job := range map[string]options{
		`[sp-block]: "abc" is not a number`: {Size(1, 16), Annotation("sp-block", "abc")},
		`[sp-block]: 384 does not fit`:      {Size(0, 16), Annotation("sp-block", "384")},
		`must divide the job's 48 NPUs`:     {Size(2, 16), Annotation("sp-block", "32")},
		`[ra-block]: 24 does not fit`: {
			Resource(ascend.ResourceA5, 8), policy(ascend.PolicyA5Rack), Annotation("ra-block", "24"),
		},
		`"recovr" is ignored; did you mean "recover"?`:   {Annotation("recover-strategy", "recovr")},
		`" dump" is ignored; did you mean "dump"?`:       {Annotation("recover-strategy", "retry, dump")},
		`did you mean "hotSwitch"?`:                      {Label("subHealthyStrategy", "hotswitch")},
		`"true" means nothing; use on or off`:            {Label("pod-rescheduling", "true")},
		`did you mean "chip8-node8"?`:                    {policy("chip8_node8")},
		`did you mean "module-910b-8"?`:                  {Accelerator("module-910B-8")},
		`did you mean "huawei.com/Ascend910"?`:           {Resource("huawei.com/ascend910", 8)},
		`did you mean "volcano"?`:                        {Scheduler("Volcano")},
		`labels[sp-block]: is read from the annotations`: {Label("sp-block", "16")},
		`"level1:2" is not of the form level1=4`: {
			policy("multilevel"), Annotation(ascend.AnnotationAffinityConfig, "level1:2"),
		},
		`the last divides the job's 3 pods`: {
			policy("multilevel"), Annotation(ascend.AnnotationAffinityConfig, "level1=2"),
		},
		`0 sets no deadline`:                      {Deadline(0)},
		`no PriorityClass can be named "High"`:    {Scheduling(v1.SchedulingPolicy{PriorityClass: "High"})},
		`did you mean "huawei.com/Ascend910-4c"?`: {Resource("huawei.com/Ascend910-4C", 1)},
		`minResources: "huawei.com/ascend910" is not a known`: {
			Scheduling(v1.SchedulingPolicy{MinResources: &corev1.ResourceList{"huawei.com/ascend910": {}}}),
		},
		`spec.rankTable: is ignored`: {Delivered(v1.RankTableDelivery{}), Size(1, 0)},
		`every pod waits for all 3`: {
			Delivered(v1.RankTableDelivery{}), Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)}),
		},
		`this job replaces single pods`:      {Delivered(v1.RankTableDelivery{}), Restart("ExitCode")},
		`may wait in vain`:                   {Delivered(v1.RankTableDelivery{}), Resource(ascend.Resource310, 1)},
		`backoffLimit: 0 sets no limit`:      {Backoff(0)},
		`Volcano will replace no failed pod`: {Backoff(3), Label("fault-retry-times", "many")},
		`makes this a MindIE job`:            {Label("jobID", "1"), Label("app", "bert")},
		`both get RANK=0`:                    {Role("Master", 1, 0)},
		`4 is more than the job's 3 pods`:    {Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](4)})},
		`2 is less than the job's 3 pods`:    {Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)})},
		`HCCL_IF_IP is not set`:              {Pod(func(pod *corev1.PodSpec) { pod.HostNetwork = true })},
		`restartPolicy: is ignored`:          {Pod(func(pod *corev1.PodSpec) { pod.RestartPolicy = "Always" })},
		`"A" is set twice`:                   {Env("A", "1"), Env("A", "2")},
		`does not name its hardware`:         {Size(1, 3)},
		`on A3 super pod of 16-NPU nodes, a pod of this job`: {
			Size(1, 8), Annotation("sp-block", "16"), Accelerator("module"),
		},
		`one pod of up to 8 NPUs, or several of exactly 8`: {Size(1, 4), Accelerator("module")},
		`one pod of up to 2 NPUs`:                          {Size(0, 4), Accelerator("card-910b-2")},
		`only under a policy`:                              {Resource(ascend.ResourceA5, 8)},
		`at most 16`:                                       {Resource(ascend.Resource310P, 17), Label("duo", "true")},
		`at most 1 virtual NPU`:                            {Resource("huawei.com/Ascend910-4c", 2)},
		`1, 2, 4 or a multiple of 8 or 10`: {
			Resource(ascend.ResourceNPUCore, 3), Label(ascend.LabelRingController, "ascend-310P"),
		},
		`must be a percentage`: {SoftShare(101)},
	} {
		report := check(job)
		assert.Empty(t, append(report.Errors, report.Unschedulable...), want)
		assert.Contains(t, strings.Join(report.Warnings, "\n"), want)
	}
}

func TestLegalCounts(t *testing.T) {
	const upTo8, even = "1 2 3 4 5 6 7 8", "2 4 6 8 10 12 14 16"
	for _, c := range []struct {
		hardware      Option
		alone, shared string
	}{
		{Accelerator("module"), "1 2 4 8", "1 2 4 8"},
		{Accelerator("half"), "1 2 4", "1 2 4"},
		{Accelerator("card-910b-2"), upTo8, upTo8},
		{Accelerator("850-Atlas-8p-8"), upTo8, upTo8},
		{Accelerator("module-910b-16"), upTo8 + " 10 12 14 16", upTo8 + " 10 12 14 16"},
		{Accelerator("module-a3-16"), "1 " + even, even},
		{Accelerator("module-a3-16-super-pod"), "1 " + even, "16"},
		{policy("chip2-node8-sp"), "1 2 4 6 8", "8"},
		{policy("chip8-node8-sp"), upTo8, "8"},
		{policy("chip4-node8"), upTo8, upTo8},
		{policy("chip1-node16"), upTo8 + " 9 10 11 12 13 14 15 16", upTo8 + " 9 10 11 12 13 14 15 16"},
	} {
		for workers, want := range []string{c.alone, c.shared} {
			var legal []string
			for count := int64(1); count <= 20; count++ {
				if len(check(options{Size(int32(workers), count), c.hardware}).Unschedulable) == 0 {
					legal = append(legal, fmt.Sprint(count))
				}
			}
			assert.Equal(t, want, strings.Join(legal, " "))
		}
	}
	assert.ErrorContains(t, check(options{Size(0, 3), Accelerator("module")}).Unschedulable.ToAggregate(),
		"on Atlas 800, a pod of this job may have 1, 2, 4 or 8 NPUs")
	assert.ErrorContains(t, check(options{Role("Master", 1, 0), policy("chip2-node16")}).Unschedulable.ToAggregate(),
		"a pod without NPUs must be a Scheduler")
}

func TestUpdate(t *testing.T) {
	waiting := Job()
	started := Job(func(job *v1.AscendJob) { job.Status.StartTime = &metav1.Time{} })
	for want, change := range map[string]Option{
		"": func(job *v1.AscendJob) {
			Label("app", "mine")(job)
			Backoff(2)(job)
			TTL(1)(job)
			Size(3, 2)(job)
			Suspended(true)(job)
			Scheduling(v1.SchedulingPolicy{})(job)
		},
		"metadata.labels[jobID]":                 MindIE,
		"metadata.labels[framework]":             Label("framework", "mindspore"),
		"metadata.annotations[recover-strategy]": Annotation("recover-strategy", "dump"),
		"metadata.labels[scaleout-type]":         Label("scaleout-type", "uboe"),
		"metadata.labels[fault-retry-times]":     Label("fault-retry-times", "3"),
		"spec.rankTable":                         Delivered(v1.RankTableDelivery{}),
		"spec.schedulerName":                     Scheduler("other"),
		"spec.runPolicy.schedulingPolicy":        Scheduling(v1.SchedulingPolicy{Queue: "other"}),
		"spec.replicaSpecs":                      Without("Worker"),
		"spec.failurePolicy":                     Policy(v1.FailurePolicy{}),
		"spec.replicaSpecs[Worker].template":     PodAnnotation("a", "b", "Worker"),
		"spec.replicaSpecs[Master].template":     Env("A", "1"),
	} {
		changed := layout.Of(Job(change))
		assert.Empty(t, CheckUpdate(changed, layout.Of(waiting), layout.DefaultSchedulers()))
		if errs := CheckUpdate(changed, layout.Of(started), layout.DefaultSchedulers()); want == "" {
			assert.Empty(t, errs)
		} else {
			require.NotEmpty(t, errs, want)
			assert.Equal(t, want, errs[0].Field)
		}
	}
}

func TestFinishedJobStaysFinished(t *testing.T) {
	failed, running := &v1.AscendJobStatus{State: v1.JobFailed}, &v1.AscendJobStatus{State: v1.JobRunning}
	assert.Empty(t, CheckStatus(failed, running))
	assert.ErrorContains(t, CheckStatus(running, failed).ToAggregate(), "the job has finished")
}
