package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// The large cluster is the hardest kind for a view: every pod holds chips, and each node has eight different jobs.
const (
	podsPerNode, podsPerJob = 8, 25
	chipsPerPod             = superPodChips / podsPerNode
	// One of so many admitted jobs has failed, and holds the chips of its other pods.
	failedEvery = 8
	teams       = 10
)

// clusterSize is the size of a large cluster.
type clusterSize struct{ nodes, admitted, waiting int }

func sizeFor(nodes int) clusterSize {
	nodes = max(nodes, (podsPerJob+podsPerNode-1)/podsPerNode)
	admitted := nodes * podsPerNode / podsPerJob
	return clusterSize{nodes: nodes, admitted: admitted, waiting: max(admitted/4, 1)}
}

func (c clusterSize) String() string {
	return fmt.Sprintf("%d nodes, %d pods and %d jobs", c.nodes, c.admitted*podsPerJob, c.admitted+c.waiting)
}

// setNodes registers A3 nodes with their health reports, and removes any others. It simulates nothing after that.
func (s *cluster) setNodes(ctx context.Context, count int) error {
	_, err := simulator.Prepare(ctx, s.config, simulator.Config{
		Nodes: true, Models: []*simulator.Model{simulator.ModelNamed("a3")},
		NodesPerModel: count, SuperPodSize: nodesPerSuperPod,
	})
	if err != nil {
		return err
	}
	images, err := json.Marshal(map[string]any{"status": map[string]any{"images": nodeImages()}})
	if err != nil {
		return err
	}
	return inParallel(ctx, count, driverConcurrency, func(ctx context.Context, i int) error {
		request := s.kube.CoreV1().RESTClient().Patch(types.MergePatchType).Resource("nodes")
		return request.Name("node-" + strconv.Itoa(i)).SubResource("status").Body(images).Do(ctx).Error()
	})
}

// nodeImages is as long as a kubelet's list gets. It is the largest part of a real node.
func nodeImages() []corev1.ContainerImage {
	images := make([]corev1.ContainerImage, 50)
	for i := range images {
		name := "registry.example.com/training/image-" + strconv.Itoa(i)
		images[i].Names = []string{name + "@sha256:" + strings.Repeat("0123abcd", 8), name + ":8.1.rc1"}
		images[i].SizeBytes = 1 << 30
	}
	return images
}

// trainingJob has the variables and volumes of a usual manifest.
func (ns *testNamespace) trainingJob(name string) *v1.AscendJob {
	job := ns.job(name, podsPerJob, chipsPerPod)
	for i := range 10 {
		fixture.Env("TRAINING_SETTING_"+strconv.Itoa(i), "/data/experiments/"+name)(job)
	}
	fixture.Pod(func(pod *corev1.PodSpec) {
		main := &pod.Containers[0]
		main.Command = []string{"bash", "-c", "cd /code && bash scripts/train.sh --data /data --save /checkpoints"}
		for _, volume := range []string{"code", "data", "checkpoints", "driver"} {
			source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/mnt/" + volume}}
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: source})
			main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/" + volume})
		}
	})(job)
	return job
}

// fill returns when the server has caught up with all the pods.
func (s *cluster) fill(ctx context.Context, size clusterSize) error {
	if err := s.setNodes(ctx, size.nodes); err != nil {
		return err
	}
	log.Printf("views: the nodes exist")
	if err := s.startJobs(ctx, size); err != nil {
		return err
	}
	// Nothing admits the PodGroups of this namespace.
	namespace, err := s.newNamespace(ctx)
	if err != nil {
		return err
	}
	unwatched := &testNamespace{cluster: s, namespace: namespace}
	err = inParallel(ctx, size.waiting, driverConcurrency, func(ctx context.Context, i int) error {
		return s.submit(ctx, unwatched.trainingJob("waiting-"+strconv.Itoa(i)))
	})
	if err != nil {
		return err
	}
	if _, err := s.settledWrites(ctx); err != nil {
		return err
	}
	return s.awaitIdle(ctx)
}

func (s *cluster) startJobs(ctx context.Context, size clusterSize) (err error) {
	namespaces := make([]*testNamespace, min(teams, size.admitted))
	for i := range namespaces {
		if namespaces[i], err = s.newTestNamespace(ctx); err != nil {
			return err
		}
	}
	const jobsAtOnce, jobsPerLogLine = 8, 200
	return inParallel(ctx, size.admitted, jobsAtOnce, func(ctx context.Context, number int) error {
		if number%jobsPerLogLine == 0 {
			log.Printf("views: starting job %d of %d", number, size.admitted)
		}
		return namespaces[number%len(namespaces)].startNumbered(ctx, number, size.nodes)
	})
}

func (ns *testNamespace) startNumbered(ctx context.Context, number, nodes int) error {
	job := ns.trainingJob("training-" + strconv.Itoa(number))
	if _, err := ns.start(ctx, job); err != nil {
		return err
	}
	pods := podsOf(job)
	err := inParallel(ctx, len(pods), len(pods), func(ctx context.Context, rank int) error {
		slot := number*podsPerJob + rank
		on := node{slot % nodes, superPodChips}
		annotations := on.annotationsOfChips(ns.uidOf(pods[rank]), slot/nodes*chipsPerPod, chipsPerPod)
		return ns.runPod(ctx, pods[rank], on, annotations)
	})
	if err != nil || number%failedEvery != 0 {
		return err
	}
	if err := ns.crash(ctx, pods[1]); err != nil {
		return err
	}
	return poll(ctx, slowPoll, func() (bool, error) {
		now, err := ns.ascend.MindxdlV1().AscendJobs(ns.namespace).Get(ctx, job.Name, metav1.GetOptions{})
		return err == nil && now.Status.CompletionTime != nil, err
	})
}
