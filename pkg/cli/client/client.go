package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	priorityclient "k8s.io/client-go/kubernetes/typed/scheduling/v1"
	schedulingclient "volcano.sh/apis/pkg/client/clientset/versioned/typed/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobclient "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/typed/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// Client reaches the cluster and the namespace that the flags and the kubeconfig select. It has clients for single API
// groups, because a whole clientset would add megabytes to the plugin.
type Client struct {
	*Factory
	Namespace string

	Core       coreclient.CoreV1Interface
	Scheduling schedulingclient.SchedulingV1beta1Interface
	Mindxdl    jobclient.MindxdlV1Interface

	PriorityClasses priorityclient.PriorityClassInterface

	// These are bound to Namespace.
	Jobs       jobclient.AscendJobInterface
	RankTables jobclient.RankTableInterface
	Pods       coreclient.PodInterface
}

// Connect returns a Client. It sends no request.
func (f *Factory) Connect() (*Client, error) {
	config, err := f.RESTConfig()
	if err != nil {
		return nil, err
	}
	c := &Client{Factory: f}
	if c.Namespace, _, err = f.configFlags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	if c.Core, err = coreclient.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Scheduling, err = schedulingclient.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Mindxdl, err = jobclient.NewForConfig(config); err != nil {
		return nil, err
	}
	priorities, err := priorityclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c.PriorityClasses = priorities.PriorityClasses()
	c.Jobs = c.Mindxdl.AscendJobs(c.Namespace)
	c.RankTables = c.Mindxdl.RankTables(c.Namespace)
	c.Pods = c.Core.Pods(c.Namespace)
	return c, nil
}

// GetJob reads a job.
func (c *Client) GetJob(ctx context.Context, name string) (*v1.AscendJob, error) {
	job, err := c.Jobs.Get(ctx, name, metav1.GetOptions{})
	return job, c.ExplainError(err)
}

// ExplainError adds to an error whether the object is missing, or the whole API is.
func (c *Client) ExplainError(err error) error {
	var status *apierrors.StatusError
	switch {
	case isNotServed(err):
		return fmt.Errorf("the cluster does not serve this now; run `kubectl acjob doctor`: %w", err)
	case errors.As(err, &status) && apierrors.IsNotFound(status):
		return fmt.Errorf("%w in the namespace %s", err, c.Namespace)
	}
	return err
}

func isNotServed(err error) bool {
	return apierrors.IsServiceUnavailable(err) || apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}

// ForPrinting changes a job to what `kubectl get -o json` prints. A typed client leaves the kind empty.
func ForPrinting(job *v1.AscendJob) *v1.AscendJob {
	job.SetGroupVersionKind(v1.SchemeGroupVersion.WithKind("AscendJob"))
	job.ManagedFields = nil
	return job
}

// PodSelector selects pods by the name of their job. It also matches the pods of an earlier job of that name.
func PodSelector(job *v1.AscendJob) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Set{ascend.LabelJobName: job.Name}.String()}
}

// ListPods returns the pods that a job controls: first the leader, and then the others by index.
func (c *Client) ListPods(ctx context.Context, job *v1.AscendJob) ([]*corev1.Pod, error) {
	replicaOrder := map[string]int{}
	for replica := range layout.Current(job).Replicas() {
		replicaOrder[replica.Name()] = len(replicaOrder)
	}
	var pods []*corev1.Pod
	podOrder := map[*corev1.Pod]int{}
	err := inspect.Each(ctx, c.Pods.List, PodSelector(job), func(pod *corev1.Pod) {
		if metav1.IsControlledBy(pod, job) {
			pod.ManagedFields = nil
			pods = append(pods, pod)
			podOrder[pod] = replicaOrder[ascend.ReplicaName(pod.Name)]
		}
	})
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(podOrder[a], podOrder[b]) })
	return pods, err
}
