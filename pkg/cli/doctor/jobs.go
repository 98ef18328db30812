package doctor

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

func listUnreadableJobs(ctx context.Context, c clients) ([]v1.AscendJob, error) {
	selected := metav1.ListOptions{FieldSelector: "status.state=" + string(v1.JobUnreadable)}
	list, err := c.mindxdl.AscendJobs(metav1.NamespaceAll).List(ctx, selected)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func checkUnreadableJobs(s *snapshot) (findings []Finding) {
	if s.unreadableJobs.err != nil {
		return unknown(s.unreadableJobs.err)
	}
	for _, job := range s.unreadableJobs.value {
		advice := fmt.Sprintf("Remove it with `kubectl -n %s delete acjob %s`. ", job.Namespace, job.Name)
		if stored.UIDIsLost(&job) {
			advice += "Its UID is lost too, so the garbage collector may delete its pods late. Delete them yourself."
		} else {
			advice += "That deletes its pods too, unless you add --cascade=orphan."
		}
		findings = append(findings, found(Error, "the job "+stored.Describe(&job), advice)...)
	}
	return findings
}
