package validation

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func stepPattern(pattern string) Option { return Supervised(v1.Supervisor{StepPattern: pattern}) }

func silenceLimits(hang, start int32) Option {
	return Supervised(v1.Supervisor{HangSeconds: &hang, StartSeconds: &start})
}

func TestSupervisorErrors(t *testing.T) {
	supervised := Supervised(v1.Supervisor{})
	delivered := Delivered(v1.RankTableDelivery{})
	change := func(change func(*corev1.Container)) Option { return Container(change, "Worker") }
	volume := func(name string) Option {
		return Pod(func(pod *corev1.PodSpec) { pod.Volumes = []corev1.Volume{{Name: name}} }, "Worker")
	}
	for _, c := range []struct {
		want string
		job  options
	}{
		{"[Worker].template.spec.containers[0].command: Required value", options{
			supervised, change(func(c *corev1.Container) { c.Command = nil }),
		}},
		{"spec.supervisor.hangSeconds: Invalid value: 0", options{silenceLimits(0, 60)}},
		{"spec.supervisor.startSeconds: Invalid value: 604801", options{silenceLimits(60, 604801)}},
		{"RE2 syntax: error parsing regexp: missing closing )", options{stepPattern(`(?P<step>\d+`)}},
		{`stepPattern: Invalid value: "(?P<total>1)": must have a group`, options{stepPattern(`(?P<total>1)`)}},
		{"stepPattern: Too long", options{stepPattern(`(?P<step>1)` + strings.Repeat("x", 1024))}},
		{"too large once its repeats are expanded", options{stepPattern(`(?P<step>1)(abc|de){1000}`)}},
		{"must not have a NUL byte", options{stepPattern("(?P<step>1)\x00")}},
		{"is a name that spec.supervisor adds", options{supervised, volume("ascendjob-supervisor")}},
		{"is a name that spec.supervisor adds", options{supervised, volume("ranktable-agent-token")}},
		{"is a name that spec.rankTable adds", options{supervised, delivered, volume("ranktable-agent-token")}},
		{`containers[1].name: Invalid value: "ascendjob-supervisor"`, options{supervised, Pod(func(p *corev1.PodSpec) {
			p.Containers = append(p.Containers, corev1.Container{Name: "ascendjob-supervisor", Image: "i"})
		}, "Worker")}},
		{"volumeMounts[0].mountPath: Invalid value", options{supervised, change(func(c *corev1.Container) {
			c.VolumeMounts = []corev1.VolumeMount{{MountPath: ".ascendjob/"}}
		})}},
		{"volumeDevices[0].devicePath: Invalid value", options{supervised, change(func(c *corev1.Container) {
			c.VolumeDevices = []corev1.VolumeDevice{{DevicePath: "/.ascendjob/token/x"}}
		})}},
		{"terminationMessagePath: Invalid value", options{supervised, change(func(c *corev1.Container) {
			c.TerminationMessagePath = "/.ascendjob/supervisor/ranktable-agent"
		})}},
		{"spec.rankTable.mountPath: Invalid value", options{
			supervised, Delivered(v1.RankTableDelivery{MountPath: "/.ascendjob/token"}),
		}},
	} {
		if errs := check(c.job).Errors; assert.Len(t, errs, 1, c.want) {
			assert.ErrorContains(t, errs[0], c.want)
		}
	}
	for _, job := range []options{
		{supervised, delivered, mount("/.ascendjobs")},
		{silenceLimits(60, 604800)},
		{stepPattern(`step (?<step>\d{1,12})/(?P<total>\d+)$`)},
		{volume("ascendjob-supervisor"), mount("/.ascendjob")},
	} {
		assert.Equal(t, Report{}, check(job))
	}
}

func TestSupervisorWarnings(t *testing.T) {
	sh := Container(func(c *corev1.Container) { c.Command = []string{"/bin/sh"} })
	for want, job := range map[string]options{
		"spec.supervisor.hangSeconds: 59 is less than 60": {silenceLimits(59, 60)},
		"spec.supervisor.startSeconds: 1 is less than 60": {silenceLimits(60, 1)},
		"command: some images have an sh without":         {sh, Supervised(v1.Supervisor{Pipefail: true})},
	} {
		report := check(job)
		assert.Empty(t, report.Errors)
		assert.Contains(t, strings.Join(report.Warnings, "\n"), want)
	}
}

func TestSupervisorUpdates(t *testing.T) {
	started := func(job *v1.AscendJob) { job.Status.StartTime = &metav1.Time{} }
	old := layout.Of(Job(Supervised(v1.Supervisor{}), started))
	assert.Empty(t, CheckUpdate(layout.Of(Job(silenceLimits(1, 2))), old, layout.DefaultSchedulers()))
	for want, job := range map[string]options{
		"spec.supervisor":             {stepPattern(""), func(job *v1.AscendJob) { job.Spec.Supervisor = nil }},
		"spec.supervisor.stepPattern": {stepPattern("(?P<step>1)")},
		"spec.supervisor.pipefail":    {Supervised(v1.Supervisor{Pipefail: true})},
	} {
		if errs := CheckUpdate(layout.Of(Job(job...)), old, layout.DefaultSchedulers()); assert.Len(t, errs, 1, want) {
			assert.Equal(t, want, errs[0].Field)
		}
	}
}
