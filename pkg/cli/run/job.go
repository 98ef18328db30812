package run

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// jobFromJob returns what a user would submit to run a job again.
func jobFromJob(source *v1.AscendJob) (*v1.AscendJob, error) {
	if err := layout.Of(source).Validate(); err != nil {
		return nil, fmt.Errorf("%s cannot be run again: %w", source.Name, err)
	}
	source = source.DeepCopy()
	job := &v1.AscendJob{Spec: source.Spec, ObjectMeta: metav1.ObjectMeta{
		Labels: source.Labels, Annotations: source.Annotations,
	}}
	job.Spec.RunPolicy.Suspend = nil
	maps.DeleteFunc(job.Annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, v1.GroupName+"/")
	})
	return job, nil
}

// warnOfOldTable returns a warning if a job that is run again would mount the rank table of the job that it came from.
func warnOfOldTable(gang *layout.Gang, source string) (warnings []string) {
	for _, volume := range gang.Roles[0].Template.Spec.Volumes {
		inConfigMap := volume.ConfigMap != nil && volume.ConfigMap.Name == ascend.TableConfigMapPrefix+source
		onStorage := volume.Name == ascend.TableVolume && volume.HostPath != nil &&
			strings.HasSuffix(path.Clean(volume.HostPath.Path), "."+source)
		if inConfigMap || onStorage {
			warnings = append(warnings, fmt.Sprintf("the volume %s still has the rank table of %s; "+
				"print the manifest with --dry-run -o yaml, and change that volume", volume.Name, source))
		}
	}
	return warnings
}

// changes are what the user sets in a job, apart from its size. Empty fields change nothing.
type changes struct {
	image, queue string
	command      []string
	env          []corev1.EnvVar
	labels       map[string]string
	nodeSelector map[string]string
	launcher     *v1.Launcher
	maxRestarts  *int32
}

func (c changes) apply(job *v1.AscendJob) error {
	spec := &job.Spec
	maps.Copy(job.Labels, c.labels)
	spec.Launcher = ptr.Deref(c.launcher, spec.Launcher)
	if c.queue != "" {
		policy := layout.Of(job).SchedulingPolicy()
		policy.Queue = c.queue
		spec.RunPolicy.SchedulingPolicy = &policy
	}
	if c.maxRestarts != nil {
		policy := ptr.Deref(spec.FailurePolicy, v1.FailurePolicy{})
		policy.MaxRestarts = c.maxRestarts
		spec.FailurePolicy = &policy
	}
	for role, replica := range spec.ReplicaSpecs {
		c.applyToPod(&replica.Template)
		spec.ReplicaSpecs[role] = replica
	}
	// The agent cannot see the image's ENTRYPOINT.
	gang := layout.Of(job)
	if gang.WrapsCommand() && len(trainingContainer(&gang.Roles[0].Template.Spec).Command) == 0 {
		return errors.New("there is no command; give it after --, as in `-- torchrun train.py`")
	}
	return nil
}

func (c changes) applyToPod(template *corev1.PodTemplateSpec) {
	for key, value := range c.labels {
		if _, isSet := template.Labels[key]; isSet {
			template.Labels[key] = value
		}
	}
	template.Spec.NodeSelector = merged(template.Spec.NodeSelector, c.nodeSelector)
	training := trainingContainer(&template.Spec)
	if c.image != "" {
		training.Image = c.image
	}
	if len(c.command) > 0 {
		training.Command, training.Args = nil, nil
		for _, word := range c.command {
			training.Command = append(training.Command, literal(word))
		}
	}
	for _, variable := range c.env {
		variable.Value = literal(variable.Value)
		isSame := func(v corev1.EnvVar) bool { return v.Name == variable.Name }
		if !slices.ContainsFunc(training.Env, isSame) {
			training.Env = append(training.Env, variable)
		}
		// A variable keeps its place, because later ones can refer to it.
		for i := range training.Env {
			if isSame(training.Env[i]) {
				training.Env[i] = variable
			}
		}
	}
}

// literal protects a text from the kubelet, which replaces $(NAME) with a variable, and $$ with $.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// merged adds entries to a map, which may be nil.
func merged(base, added map[string]string) map[string]string {
	if base == nil && len(added) > 0 {
		base = map[string]string{}
	}
	maps.Copy(base, added)
	return base
}

// warnOfPlainPython returns a warning if a job of several NPUs visibly starts one process in each pod.
func warnOfPlainPython(gang *layout.Gang) (warnings []string) {
	if gang.Job.Spec.Launcher != v1.LauncherTorchrun || gang.FirstNPUs().Chips(gang.SoftShare()) < 2 {
		return nil
	}
	training := trainingContainer(&gang.Roles[0].Template.Spec)
	words := slices.Concat(training.Command, training.Args)
	script := slices.IndexFunc(words, func(word string) bool { return path.Ext(word) == ".py" })
	if script < 1 || !strings.HasPrefix(path.Base(words[0]), "python") || slices.Contains(words[:script], "-m") {
		return nil
	}
	return []string{fmt.Sprintf("%s starts one process for a pod's %d NPUs; use `torchrun %s`, "+
		"or --launcher none if the program starts its own processes",
		words[0], gang.FirstNPUs().Count, words[script])}
}
