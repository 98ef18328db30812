package doctor

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// component is a part of the Ascend stack. Installers differ in namespaces and registries, so it is recognized
// by the name of its workload or else of its image.
type component struct {
	name              string
	workloads, images []string
	// statusIfAbsent and statusIfDown are the severity if it is not installed, or installed but not running.
	statusIfAbsent, statusIfDown Status
	// advice is given if it is not installed.
	advice string
	// ownVersion is set if its tag starts with a version that is not MindCluster's.
	ownVersion bool
}

var devicePlugin = component{
	name:           "device-plugin",
	workloads:      []string{"ascend-device-plugin", "ascend-device-plugin-daemonset"},
	images:         []string{"ascend-k8sdeviceplugin"},
	statusIfAbsent: Error,
	statusIfDown:   Error,
	advice:         "Install Ascend Device Plugin. Without it no node offers NPUs.",
}

var components = []component{
	{
		name:           "volcano-scheduler",
		workloads:      []string{"volcano-scheduler"},
		images:         []string{"vc-scheduler"},
		ownVersion:     true,
		statusIfAbsent: Warning,
		statusIfDown:   Error,
		advice:         "Install MindCluster's Volcano, unless it runs outside the cluster or no job uses it.",
	},
	{
		name:           "volcano-controller",
		workloads:      []string{"volcano-controllers"},
		images:         []string{"vc-controller-manager"},
		ownVersion:     true,
		statusIfAbsent: Warning,
		statusIfDown:   Warning,
		advice:         "Install it with Volcano. It opens queues and runs Volcano Jobs.",
	},
	devicePlugin,
	{
		name:           "clusterd",
		workloads:      []string{"clusterd"},
		images:         []string{"clusterd"},
		statusIfAbsent: Warning,
		statusIfDown:   Warning,
		advice: "Install ClusterD. " +
			"MindCluster's Volcano gets chips and faults from it, and recovery within a job needs it.",
	},
	{
		name:           "noded",
		workloads:      []string{"noded"},
		images:         []string{"noded"},
		statusIfAbsent: Note,
		statusIfDown:   Warning,
		advice:         "Install NodeD to have faults of nodes reported, and not only those of chips.",
	},
	{
		name:           "npu-exporter",
		workloads:      []string{"npu-exporter"},
		images:         []string{"npu-exporter"},
		statusIfAbsent: Note,
		statusIfDown:   Warning,
		advice:         "Install NPU Exporter if you want the chips' metrics.",
	},
	{
		name:           "resilience-controller",
		workloads:      []string{"resilience-controller"},
		images:         []string{"resilience-controller"},
		statusIfAbsent: Note,
		statusIfDown:   Warning,
		advice:         "AscendJobs do not need it. It resizes only Volcano Jobs.",
	},
}

func (c component) findIn(workloads []workload) []workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		return !slices.Contains(c.workloads, w.name) && !slices.Contains(c.images, w.image)
	})
}

func componentChecks() (checks []check) {
	for _, c := range components {
		checks = append(checks, check{c.name, c.check})
	}
	return checks
}

func (c component) check(s *snapshot) []Finding {
	switch workloads := c.findIn(s.workloads.value); {
	case s.workloads.err != nil:
		return unknown(s.workloads.err)
	case len(workloads) > 0:
		return readiness(workloads, c.statusIfDown)
	case c.name == devicePlugin.name && s.nodes.err != nil:
		return unknown(s.nodes.err)
	case c.name == devicePlugin.name && slices.ContainsFunc(s.nodes.value, hasNPUs):
		return found(Note, "it has no DaemonSet, but nodes offer NPUs",
			"If it runs as a service of the hosts, check its state and version there.")
	}
	return found(c.statusIfAbsent, "not found", c.advice)
}

// releaseInTag matches twice in v1.9.0-v26.1.0-openeuler24.03, and once in v6.0.RC1.
var releaseInTag = regexp.MustCompile(`(?i)\bv\d+\.\d+\.(?:RC)?\d+`)

// release returns the version of MindCluster that a tag names, or "".
func (c component) release(tag string) string {
	versions := releaseInTag.FindAllString(tag, -1)
	if len(versions) == 0 || c.ownVersion && len(versions) == 1 {
		return ""
	}
	return "v" + strings.ToUpper(versions[len(versions)-1][1:])
}

func checkReleases(s *snapshot) []Finding {
	if s.workloads.err != nil {
		return unknown(s.workloads.err)
	}
	byRelease := groups{}
	present := false
	for _, c := range components {
		for _, w := range c.findIn(s.workloads.value) {
			present = true
			if release := c.release(w.tag); release != "" {
				byRelease[release] = append(byRelease[release], w.name)
			}
		}
	}
	switch {
	case !present:
		return nil
	case len(byRelease) == 0:
		return found(Unknown, "no image's tag names a release of MindCluster",
			"Make sure that all components are from one release.")
	case len(byRelease) > 1:
		return found(Warning, "the components are of different releases: "+byRelease.String(),
			"Upgrade them to one release of MindCluster, because they read each other's ConfigMaps.")
	}
	return okf("the tags that name a release agree: %s", byRelease)
}

// groups holds names by something that they have in common.
type groups map[string][]string

func (g groups) String() string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(g)) {
		if part := key + " (" + g[key][0]; len(g[key]) > 1 {
			parts = append(parts, fmt.Sprintf("%s and %d more)", part, len(g[key])-1))
		} else {
			parts = append(parts, part+")")
		}
	}
	return firstFew(parts)
}

func checkQueue(s *snapshot) []Finding {
	queues := s.queues.value
	i := slices.IndexFunc(queues, func(q scheduling.Queue) bool { return q.Name == ascend.DefaultQueue })
	switch {
	case s.queues.err != nil:
		return unknown(s.queues.err)
	case queues == nil:
		return found(Error, "Volcano is not installed: the cluster does not serve its queues",
			"Install MindCluster's Volcano. Without it only jobs for another scheduler start.")
	case i < 0:
		return found(Warning, fmt.Sprintf("there is no queue %q", ascend.DefaultQueue),
			"Create it, or have every job name its queue.")
	case queues[i].Status.State != scheduling.QueueStateOpen:
		return found(Warning,
			fmt.Sprintf("the queue %q is in the state %q", ascend.DefaultQueue, queues[i].Status.State),
			"Open it, or have every job name another queue. "+
				"A queue with no state has not been seen by Volcano's controller.")
	}
	return okf("the queue %q is open", ascend.DefaultQueue)
}
