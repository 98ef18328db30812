package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

func readSuspects(ctx context.Context, c clients, nodes []*corev1.Node, now time.Time) ([]*inventory.Suspect, error) {
	builder := inventory.NewBuilder(inventory.Nodes, inventory.Jobs)
	for _, node := range nodes {
		builder.Add(node)
	}
	err := inspect.Each(ctx, c.mindxdl.AscendJobs(metav1.NamespaceAll).List, metav1.ListOptions{}, builder.Add)
	return builder.Build(now, inventory.Scope{}).Suspects, err
}

// checkNodes is not OK while a node keeps failing, however ready that node is.
func checkNodes(s *snapshot) []Finding {
	findings := nodeCheck(checkNodeConditions)(s)
	suspects := checkSuspects(s)
	if len(suspects) > 0 {
		findings = slices.DeleteFunc(findings, func(finding Finding) bool { return finding.Status == OK })
	}
	return append(findings, suspects...)
}

func checkSuspects(s *snapshot) (findings []Finding) {
	const maxListed = 5
	if s.suspects.err != nil {
		return unknown(fmt.Errorf("whether a node keeps failing: %w", s.suspects.err))
	}
	for i, suspect := range s.suspects.value {
		if i == maxListed {
			more := fmt.Sprintf("more nodes keep failing, %d in all", len(s.suspects.value))
			return append(findings, found(Warning, more, "Run `kubectl acjob nodes --all`.")...)
		}
		status := Warning
		if suspect.Cordoned {
			status = Note
		}
		findings = append(findings, found(status, suspect.String(), suspect.Advice())...)
	}
	return findings
}
