package doctor

import (
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
)

// Ascend Docker Runtime is a binary on each host, which no Kubernetes object describes. But the device plugin logs at
// startup whether it runs under that runtime, and NPU Operator installs it with a DaemonSet and a RuntimeClass.
const (
	runtimeClassName       = "ascend"
	runtimeInstallerPrefix = "ascend-runtime-"
	logStartBytes          = 256 << 10
)

// runtimeLine says "ascend" up to MindCluster 7.1, and "npu" in later releases.
var runtimeLine = regexp.MustCompile(`set (?:ascend|npu) docker as: (true|false)`)

// runtimeReport is what the device plugin on one node logs about the runtime.
type runtimeReport struct {
	node  string
	inUse bool
}

// readRuntimeReport reads the log of one pod. It returns nil if none has the line.
func readRuntimeReport(
	ctx context.Context, core coreclient.CoreV1Interface, plugins []workload,
) (*runtimeReport, error) {
	i := slices.IndexFunc(plugins, func(w workload) bool { return w.ready > 0 })
	if i < 0 {
		return nil, nil
	}
	pods := core.Pods(plugins[i].namespace)
	running, err := pods.List(ctx, metav1.ListOptions{
		LabelSelector: metav1.FormatLabelSelector(plugins[i].selector),
		FieldSelector: "status.phase=Running",
		Limit:         1,
	})
	if err != nil || len(running.Items) == 0 {
		return nil, err
	}
	pod := &running.Items[0]
	options := &corev1.PodLogOptions{Container: plugins[i].container, LimitBytes: ptr.To[int64](logStartBytes)}
	log, err := pods.GetLogs(pod.Name, options).Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	return parseRuntimeLog(pod.Spec.NodeName, log), nil
}

// parseRuntimeLog returns nil if the log does not mention the runtime.
func parseRuntimeLog(node string, log []byte) *runtimeReport {
	line := runtimeLine.FindSubmatch(log)
	if line == nil {
		return nil
	}
	return &runtimeReport{node: node, inUse: string(line[1]) == "true"}
}

func checkRuntime(s *snapshot) []Finding {
	const adviceCheckNode = "On a node with NPUs, " +
		"check that the configuration of containerd or Docker names ascend-docker-runtime as the default runtime."
	installers := slices.DeleteFunc(slices.Clone(s.workloads.value), func(w workload) bool {
		return !strings.HasPrefix(w.name, runtimeInstallerPrefix)
	})
	switch report := s.runtimeLog.value; {
	case len(installers) > 0:
		return readiness(installers, Error)
	case report != nil && report.inUse:
		return okf("the device plugin on %s, the only node checked, runs under it", report.node)
	case report != nil:
		return found(Warning,
			"the device plugin on "+report.node+" does not use it, so pods must mount the driver themselves",
			adviceCheckNode+" Then restart the device plugin.")
	case s.runtimeClass.value != nil:
		return found(Note,
			"there is a RuntimeClass "+runtimeClassName+", but nothing shows whether the nodes have its binary",
			adviceCheckNode)
	case s.runtimeLog.err != nil:
		return found(Unknown, "cannot read the device plugin's log: "+s.runtimeLog.err.Error(), adviceCheckNode)
	}
	return found(Unknown, "no installer, RuntimeClass or log of the device plugin shows whether it is installed",
		adviceCheckNode)
}
