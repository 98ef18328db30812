package main

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// The chips of a pod: a usual one, whose table has format 1.0, and one in a super pod, for 1.2.
const usualChips, superPodChips = 8, 16

// job is a PyTorch job. It asks for shared storage only if tables are to be read from there.
func (ns *testNamespace) job(name string, pods, chips int) *v1.AscendJob {
	job := fixture.Job(fixture.Named(name), fixture.Size(int32(pods-1), int64(chips)))
	job.Namespace = ns.namespace
	if chips == superPodChips {
		fixture.Annotation(ascend.AnnotationSuperPodBlock, strconv.Itoa(min(pods, nodesPerSuperPod)*chips))(job)
	}
	if ns.tableDir != "" {
		directory := &corev1.HostPathVolumeSource{Path: "/user/mindx-dl/ranktable/" + ns.namespace + "." + name}
		fixture.Pod(func(pod *corev1.PodSpec) {
			source := corev1.VolumeSource{HostPath: directory}
			pod.Volumes = []corev1.Volume{{Name: ascend.TableVolume, VolumeSource: source}}
		})(job)
	}
	return job
}

// podsOf names a job's pods in the order of their ranks.
func podsOf(job *v1.AscendJob) []string {
	names := []string{job.Name + "-master-0"}
	for worker := range int(*job.Spec.ReplicaSpecs["Worker"].Replicas) {
		names = append(names, job.Name+"-worker-"+strconv.Itoa(worker))
	}
	return names
}

// submission is a request to create a job, with JSON merged into it. So it is the implementation that drops
// the fields that it lacks, and not this module's types.
func (s *cluster) submission(job *v1.AscendJob, merges ...string) (*rest.Request, error) {
	body, err := json.Marshal(job)
	for _, merge := range append(merges, `{"status":null}`) {
		if err == nil {
			body, err = jsonpatch.MergePatch(body, []byte(merge))
		}
	}
	return s.ascend.MindxdlV1().RESTClient().Post().Namespace(job.Namespace).Resource(jobResource.Resource).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), err
}

func (s *cluster) submit(ctx context.Context, job *v1.AscendJob, merges ...string) error {
	request, err := s.submission(job, merges...)
	if err != nil {
		return err
	}
	return request.Do(ctx).Error()
}

// start creates a job. The time runs from the request until the driver's watch has shown the last
// pod, so it includes the PodGroup, its admission and the Service.
func (ns *testNamespace) start(ctx context.Context, job *v1.AscendJob, merges ...string) (time.Duration, error) {
	pods := len(podsOf(job))
	return timed(func() error {
		if err := ns.submit(ctx, job, merges...); err != nil {
			return err
		}
		return ns.awaitPodsOf(ctx, job.Name, pods)
	})
}

// awaitActive waits until the status of a job says that all its pods run.
func (ns *testNamespace) awaitActive(ctx context.Context, job *v1.AscendJob) error {
	wanted := len(podsOf(job))
	return poll(ctx, slowPoll, func() (bool, error) {
		now, err := ns.ascend.MindxdlV1().AscendJobs(ns.namespace).Get(ctx, job.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		active := 0
		for _, role := range now.Status.ReplicaStatuses {
			active += int(role.Active)
		}
		return active == wanted, nil
	})
}

// bringUp takes a new job to where all pods run, its status says so, its table can be read, and the
// implementation is idle.
func (ns *testNamespace) bringUp(ctx context.Context, job *v1.AscendJob, chips int, merges ...string) error {
	if _, err := ns.start(ctx, job, merges...); err != nil {
		return err
	}
	pods := podsOf(job)
	if err := ns.runPods(ctx, pods, chips); err != nil {
		return err
	}
	if err := ns.awaitActive(ctx, job); err != nil {
		return err
	}
	if ns.hasTables() {
		if err := ns.awaitTable(ctx, job.Name, node{len(pods) - 1, chips}, slowPoll); err != nil {
			return err
		}
	}
	return ns.awaitIdle(ctx)
}
