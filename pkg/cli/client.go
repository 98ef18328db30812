package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobclient "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/typed/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// client reaches the namespace that the flags and the kubeconfig name.
type client struct {
	*environment
	namespace string
	kube      kubernetes.Interface
	volcano   volcano.Interface
	api       jobclient.MindxdlV1Interface
	jobs      jobclient.AscendJobInterface
	pods      coreclient.PodInterface
}

func (e *environment) restConfig() (*rest.Config, error) {
	config, err := e.flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// Each command bounds its requests in flight. At 5 a second, a large job's logs would take an hour.
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(e.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	return config, nil
}

func (e *environment) connect() (*client, error) {
	config, err := e.restConfig()
	if err != nil {
		return nil, err
	}
	c := &client{environment: e}
	if c.namespace, _, err = e.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	if c.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.volcano, err = volcano.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.api, err = jobclient.NewForConfig(config); err != nil {
		return nil, err
	}
	c.jobs, c.pods = c.api.AscendJobs(c.namespace), c.kube.CoreV1().Pods(c.namespace)
	return c, nil
}

// onName completes a command whose one argument is the name of a job.
func (e *environment) onName(command *cobra.Command, run func(ctx context.Context, c *client, name string) error) *cobra.Command {
	command.Args, command.ValidArgsFunction = oneArgument("the name of a job"), e.completeJob
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := e.connect()
		if err != nil {
			return err
		}
		return run(command.Context(), c, withoutKind(args[0]))
	}
	return command
}

// onJob is onName for a command that starts by reading the job.
func (e *environment) onJob(command *cobra.Command, run func(context.Context, *client, *v1.AscendJob) error) *cobra.Command {
	return e.onName(command, func(ctx context.Context, c *client, name string) error {
		job, err := c.job(ctx, name)
		if err != nil {
			return err
		}
		return run(ctx, c, job)
	})
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give %s, and no other argument; see `%s --help`", what, command.CommandPath())
		}
		return nil
	}
}

// withoutKind accepts a job as `kubectl get -o name` prints it, or as people write it for kubectl.
func withoutKind(argument string) string {
	kind, name, qualified := strings.Cut(argument, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), "."+v1.GroupName)
	if qualified && slices.Contains([]string{"acjob", "ascendjob", "ascendjobs"}, kind) {
		return name
	}
	return argument
}

func (c *client) job(ctx context.Context, name string) (*v1.AscendJob, error) {
	job, err := c.jobs.Get(ctx, name, metav1.GetOptions{})
	return job, c.clarify(err)
}

// clarify tells a job that is not there from an API that is not.
func (c *client) clarify(err error) error {
	var status *apierrors.StatusError
	switch {
	case apierrors.IsServiceUnavailable(err), apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err):
		return fmt.Errorf("the cluster does not serve this now; run `kubectl acjob doctor`: %w", err)
	case errors.As(err, &status) && apierrors.IsNotFound(status):
		return fmt.Errorf("%w in the namespace %s", err, c.namespace)
	}
	return err
}

func podSelector(job *v1.AscendJob) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Set{ascend.LabelJobName: job.Name}.String()}
}

// podsOf returns a job's pods, the leader's first and then by index.
func (c *client) podsOf(ctx context.Context, job *v1.AscendJob) (pods []*corev1.Pod, err error) {
	err = inspect.Each(ctx, c.pods.List, podSelector(job), func(pod *corev1.Pod) {
		if pod.ManagedFields = nil; metav1.IsControlledBy(pod, job) {
			pods = append(pods, pod)
		}
	})
	positions := map[string]int{}
	for seat := range layout.Current(job).Replicas() {
		positions[seat.Name()] = len(positions)
	}
	byPod := make(map[*corev1.Pod]int, len(pods))
	for _, pod := range pods {
		byPod[pod] = positions[ascend.ReplicaName(pod.Name)]
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(byPod[a], byPod[b]) })
	return pods, err
}

func isFinished(job *v1.AscendJob) bool {
	return stateOf(job) == v1.JobSucceeded || stateOf(job) == v1.JobFailed
}

// stateOf goes by the conditions, so that it also works on a job of Ascend Operator's CRD.
func stateOf(job *v1.AscendJob) v1.JobConditionType { return lastCondition(job).Type }

func lastCondition(job *v1.AscendJob) v1.JobCondition {
	return lifecycle.StateCondition(job.Status.Conditions)
}
