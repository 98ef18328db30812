package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// kueueRole exists if the chart has turned Kueue on.
const kueueRole = names.Server + ":kueue"

const kueueFlag = "--enable-kueue"

var kueueManager = component{
	name:           "kueue",
	workloads:      []string{"kueue-controller-manager"},
	images:         []string{"kueue"},
	statusIfAbsent: Warning,
	statusIfDown:   Error,
	advice:         "Install Kueue's manager, unless it runs outside the cluster. Without it, no job is admitted.",
}

// kueueSetup is what the cluster has of Kueue.
type kueueSetup struct {
	isInstalled, isOn bool
	// jobs are the unfinished ones that name a LocalQueue.
	jobs []*v1.AscendJob
	// These are read only if Kueue is installed and on.
	clusterQueues, localQueues []kueueQueue
	jobsWithWorkload           sets.Set[string]
	config                     kueueConfig
}

// kueueConfig is empty if the manager's ConfigMap is not in its usual place.
type kueueConfig struct {
	Integrations struct {
		Frameworks         []string `json:"frameworks"`
		ExternalFrameworks []string `json:"externalFrameworks"`
	} `json:"integrations"`
}

// kueueQueue is a ClusterQueue or a LocalQueue.
type kueueQueue struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ResourceGroups []struct {
			CoveredResources []corev1.ResourceName `json:"coveredResources"`
		} `json:"resourceGroups"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// readKueue returns nil for a cluster that shows no sign of Kueue, even if the user may not read everything.
func readKueue(ctx context.Context, c clients, servesJobs bool) (*kueueSetup, error) {
	setup := &kueueSetup{jobsWithWorkload: sets.New[string]()}
	_, servedErr := c.discovery.ServerResourcesForGroupVersion(kueueapi.GroupVersion.String())
	setup.isInstalled = servedErr == nil
	roles := c.metadata.Resource(rbacv1.SchemeGroupVersion.WithResource("clusterroles"))
	_, roleErr := roles.Get(ctx, kueueRole, metav1.GetOptions{})
	setup.isOn = roleErr == nil
	var jobsErr error
	if servesJobs {
		labelled := metav1.ListOptions{LabelSelector: ascend.LabelKueueQueue}
		jobsErr = inspect.Each(ctx, c.mindxdl.AscendJobs(metav1.NamespaceAll).List, labelled, func(job *v1.AscendJob) {
			if !jobstatus.IsFinished(job) && job.Labels[ascend.LabelKueueQueue] != "" {
				setup.jobs = append(setup.jobs, job)
			}
		})
	}
	if !setup.isInstalled && !setup.isOn && len(setup.jobs) == 0 {
		return nil, nil
	}
	for _, err := range []error{servedErr, roleErr, jobsErr} {
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if !setup.isInstalled || !setup.isOn {
		return setup, nil
	}
	return setup, cmp.Or(setup.readQueues(ctx, c), setup.readConfig(ctx, c))
}

func (k *kueueSetup) readConfig(ctx context.Context, c clients) error {
	found := read(c.core.ConfigMaps("kueue-system").Get(ctx, "kueue-manager-config", metav1.GetOptions{}))
	if found.value == nil {
		return found.err
	}
	return yaml.Unmarshal([]byte(found.value.Data["controller_manager_config.yaml"]), &k.config)
}

func (k *kueueSetup) readQueues(ctx context.Context, c clients) error {
	var clusterErr, localErr error
	k.clusterQueues, clusterErr = listAs[kueueQueue](ctx, c, kueueapi.ClusterQueues)
	k.localQueues, localErr = listAs[kueueQueue](ctx, c, kueueapi.LocalQueues)
	workloadsErr := inspect.Each(ctx, c.metadata.Resource(kueueapi.Workloads).List, metav1.ListOptions{},
		func(workload *metav1.PartialObjectMetadata) {
			k.jobsWithWorkload.Insert(workload.Labels[kueueapi.LabelJobUID])
		})
	return cmp.Or(clusterErr, localErr, workloadsErr)
}

func checkKueue(s *snapshot) []Finding {
	const turnOn = "To let Kueue admit AscendJobs, set the chart's value kueue.enabled. See docs/guides/kueue.md."
	setup := s.kueue.value
	switch {
	case s.kueue.err != nil:
		return unknown(s.kueue.err)
	case setup == nil:
		return nil
	case !setup.isOn && len(setup.jobs) > 0:
		return found(Warning, "the server does not use Kueue, so these jobs ignore their queue: "+
			firstFew(setup.jobNames(func(*v1.AscendJob) bool { return true })), turnOn)
	case !setup.isOn:
		return found(Note, "Kueue is installed, but the server does not use it", turnOn)
	case slices.ContainsFunc(server.findIn(s.workloads.value), lacksKueueFlag):
		return found(Warning, "the server has the role for Kueue, but not the flag "+kueueFlag, turnOn)
	case !setup.isInstalled:
		return found(Error, "the server uses Kueue, but the cluster does not serve "+kueueapi.GroupVersion.String(),
			"Install Kueue. Until then, the jobs with the label "+ascend.LabelKueueQueue+" wait.")
	}
	return slices.Concat(kueueManager.check(s), setup.config.check(), setup.checkQueues(), setup.checkJobs())
}

func lacksKueueFlag(server workload) bool {
	return !slices.Contains(server.args, kueueFlag) && !slices.Contains(server.args, kueueFlag+"=true")
}

func (c kueueConfig) check() []Finding {
	const ascendJobs = "AscendJob.v1." + v1.GroupName
	// Each of these turns Kueue's pod webhook on.
	ofPods := sets.New("pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset")
	if !ofPods.HasAny(c.Integrations.Frameworks...) || slices.Contains(c.Integrations.ExternalFrameworks, ascendJobs) {
		return nil
	}
	return found(Warning, "Kueue does not know AscendJobs, so it can queue each of their pods by itself",
		"Add "+ascendJobs+" to integrations.externalFrameworks in Kueue's configuration. See docs/guides/kueue.md.")
}

func (k *kueueSetup) jobNames(matches func(*v1.AscendJob) bool) (names []string) {
	for _, job := range k.jobs {
		if matches(job) {
			names = append(names, job.Namespace+"/"+job.Name)
		}
	}
	return names
}

func (k *kueueSetup) checkQueues() []Finding {
	const createThem = "Create a ClusterQueue with quota for NPUs, and a LocalQueue in each team's namespace."
	inactive := slices.Concat(
		inactiveQueues("ClusterQueue", k.clusterQueues), inactiveQueues("LocalQueue", k.localQueues))
	switch {
	case !slices.ContainsFunc(k.clusterQueues, kueueQueue.coversNPUs):
		return found(Warning, "no ClusterQueue has quota for NPUs", createThem)
	case len(k.localQueues) == 0:
		return found(Warning, "there is no LocalQueue", createThem)
	case len(inactive) > 0:
		return found(Warning, "some queues admit nothing: "+firstFew(inactive),
			"Fix what the messages name. A queue without a status has not been seen by Kueue's manager.")
	}
	return okf("Kueue's queues are active (ClusterQueues: %d, LocalQueues: %d)",
		len(k.clusterQueues), len(k.localQueues))
}

func (q kueueQueue) coversNPUs() bool {
	isNPU := func(name corev1.ResourceName) bool { return ascend.KindOf(name) != ascend.NotNPU }
	for _, group := range q.Spec.ResourceGroups {
		if slices.ContainsFunc(group.CoveredResources, isNPU) {
			return true
		}
	}
	return false
}

func inactiveQueues(kind string, queues []kueueQueue) (inactive []string) {
	for _, q := range queues {
		active := cmp.Or(meta.FindStatusCondition(q.Status.Conditions, "Active"),
			&metav1.Condition{Message: "no status"})
		if active.Status != metav1.ConditionTrue {
			inactive = append(inactive, fmt.Sprintf("%s %s (%s)", kind, cache.MetaObjectToName(&q), active.Message))
		}
	}
	return inactive
}

func (k *kueueSetup) checkJobs() (findings []Finding) {
	blocked := k.jobNames(func(job *v1.AscendJob) bool { return job.Status.WaitingReason == v1.WaitingKueueBlocked })
	if len(blocked) > 0 {
		findings = found(Warning, "Kueue cannot admit these jobs: "+firstFew(blocked),
			"`kubectl acjob why` gives Kueue's reason for each.")
	}
	uncounted := k.jobNames(func(job *v1.AscendJob) bool {
		return job.Status.State == v1.JobRunning && !k.jobsWithWorkload.Has(string(job.UID))
	})
	if len(uncounted) > 0 {
		findings = append(findings, found(Warning, "these jobs run outside Kueue's quota: "+firstFew(uncounted),
			"A job that started without Kueue asks for quota at its next gang restart. "+
				"To make it ask now, run `kubectl acjob restart`.")...)
	}
	return findings
}
