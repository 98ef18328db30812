package volcano

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	schedulingclient "volcano.sh/apis/pkg/client/clientset/versioned/typed/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/expectations"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// Client observes and writes the PodGroups of jobs.
type Client struct {
	clients    kube.Clients
	caches     *informers.Caches
	schedulers layout.Schedulers
	records    pluginRecords
}

// JobState is what a Client remembers about one job. The zero value is ready to use.
type JobState struct {
	// PodGroup has the writes that the cache has not seen yet.
	PodGroup expectations.Tracker[*scheduling.PodGroup]
	probe    probePods
}

// NewClient returns a Client. It must be called before the caches start.
func NewClient(clients kube.Clients, caches *informers.Caches, schedulers layout.Schedulers) *Client {
	return &Client{clients: clients, caches: caches, schedulers: schedulers}
}

func (c *Client) podGroups(namespace string) schedulingclient.PodGroupInterface {
	return c.clients.Volcano.SchedulingV1beta1().PodGroups(namespace)
}

// Observe returns the state of a job's PodGroup and probe. It asks the cluster only if the cache has stalled.
func (c *Client) Observe(ctx context.Context, job *v1.AscendJob, known *JobState) (State, error) {
	cached := c.caches.PodGroups.Get(job.Namespace, layout.PodGroupName(job))
	group, err := known.PodGroup.Single(ctx, c.podGroups(job.Namespace), cached, job)
	state := State{
		Installed:   c.caches.PodGroups.Served(),
		PodGroup:    group,
		RetriesLeft: c.records.retriesLeft(job),
		Reschedule:  c.records.reschedule(job),
	}
	if group != nil {
		state.Queue = c.caches.Queues.Get("", group.Spec.Queue)
		state.Events = c.caches.PodGroupEvents.Group(group.Namespace, group.Name)
	}
	probe := c.caches.PodGroups.Get(job.Namespace, render.ProbeName(job))
	if probe != nil && kube.JobProbing(probe) != nil {
		state.Probe = probe
		if probe.UID == known.probe.uid {
			state.ProbeError = known.probe.denial
		}
	}
	return state, err
}

// RunningGroups counts the running PodGroups that share a job's jobID and scaling rule, by the name of their group.
func (c *Client) RunningGroups(job *v1.AscendJob) map[string]int {
	rule := job.Labels[ascend.LabelScalingRule]
	running := map[string]int{}
	for _, group := range c.caches.PodGroups.Group(job.Namespace, job.Labels[ascend.LabelJobID]) {
		if group.Labels[ascend.LabelScalingRule] == rule && group.Status.Phase == scheduling.PodGroupRunning {
			running[group.Labels[ascend.LabelScalingGroup]]++
		}
	}
	return running
}

// CreatePodGroup creates the PodGroup for a job's members.
func (c *Client) CreatePodGroup(ctx context.Context, members *layout.Gang, known *JobState) error {
	group := render.New(members, c.schedulers).PodGroup()
	return known.PodGroup.Create(ctx, c.podGroups(group.Namespace), group)
}

// ResizePodGroup changes only the size, because ClusterD and webhooks change other parts of a PodGroup.
func (c *Client) ResizePodGroup(ctx context.Context, observed State, members *layout.Gang) error {
	group := observed.PodGroup
	wanted := render.New(members, c.schedulers).PodGroup().Spec
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{
		{"add", "/metadata/resourceVersion", group.ResourceVersion},
		{"add", "/spec/minMember", wanted.MinMember},
		{"add", "/spec/minTaskMember", wanted.MinTaskMember},
		{"add", "/spec/minResources", wanted.MinResources},
	})
	if err == nil {
		_, err = c.podGroups(group.Namespace).Patch(ctx, group.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// DeletePodGroup deletes the PodGroup that was observed. It reports whether it has sent a request.
func (c *Client) DeletePodGroup(ctx context.Context, observed State, known *JobState) (bool, error) {
	return known.PodGroup.Delete(ctx, c.podGroups(observed.PodGroup.Namespace), observed.PodGroup, nil)
}
