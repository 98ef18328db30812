package validation

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestWorkdirErrors(t *testing.T) {
	valid := Workdir("", "code")
	upperCase := func(job *v1.AscendJob) { job.Spec.Workdir.SHA256 = strings.Repeat("A", 64) }
	volume := Pod(func(pod *corev1.PodSpec) { pod.Volumes = []corev1.Volume{{Name: "ascendjob-workdir"}} }, "Worker")
	tableInside := Delivered(v1.RankTableDelivery{MountPath: "/workdir/table"})
	for want, job := range map[string]options{
		"spec.workdir.secretNames: Required value":       {Workdir("")},
		"spec.workdir.secretNames: Too many: 17":         {Workdir("", slices.Repeat([]string{"a"}, 17)...)},
		`secretNames[1]: Invalid value: "../b"`:          {Workdir("", "a", "../b")},
		"spec.workdir.sha256: Invalid value":             {valid, upperCase},
		`mountPath: Invalid value: "code": must be an`:   {Workdir("code", "a")},
		`mountPath: Invalid value: "/a/..": must be an`:  {Workdir("/a/..", "a")},
		"must not be in /.ascendjob":                     {Workdir("/.ascendjob/workdir", "a")},
		"must not overlap spec.rankTable.mountPath":      {valid, tableInside},
		"is a name that spec.workdir adds":               {valid, volume},
		"is where spec.workdir.mountPath puts the code;": {valid, mount("workdir/")},
	} {
		errs := check(job).Errors
		assert.NotEmpty(t, errs, want)
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestVolumesAroundAndInTheWorkdir(t *testing.T) {
	for _, path := range []string{"/home", "/home/code/data", "/home/codes/a/b"} {
		assert.Equal(t, Report{}, check(options{Workdir("/home/code", "a"), mount(path)}), path)
	}
	report := check(options{Workdir("", "a"), mount("/workdir/a/b")})
	assert.Empty(t, report.Errors)
	assert.Contains(t, strings.Join(report.Warnings, "\n"), `creates "/workdir/a" for root`)
}
