// Package doctor is `kubectl acjob doctor`. It checks whether a cluster can run AscendJobs, before and after the server
// is installed. It reads a snapshot of the cluster and changes nothing. The checks are pure functions of that snapshot.
// It is not for use outside this module.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// Status is the outcome of a check.
type Status string

// The values of status. Users' scripts depend on them.
const (
	OK Status = "ok"
	// Note is information that needs no action, such as an optional component that is absent.
	Note    Status = "note"
	Warning Status = "warning"
	Error   Status = "error"
	// Unknown means that the check could not read what it needs.
	Unknown Status = "unknown"
)

// Finding is one answer of a check. Its text quotes the cluster, and may not be safe for a terminal.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	// Advice says what to do. Only a finding that is OK has none.
	Advice string `json:"advice,omitempty"`
}

// Report is the findings of all checks.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Count returns the number of findings with a status.
func (r Report) Count(status Status) (count int) {
	for _, finding := range r.Findings {
		if finding.Status == status {
			count++
		}
	}
	return count
}

// check inspects one aspect of a cluster. It returns no findings if it does not apply.
type check struct {
	name string
	run  func(*snapshot) []Finding
}

var checks = slices.Concat(
	[]check{
		{"kubernetes", checkVersion},
		{"aggregation", checkAggregation},
		{"crd", checkCRD},
		{"ascend-operator", checkOperator},
		{"ownerless-pods", checkOwnerlessPods},
		{"apiservice", checkAPIService},
		{"server", checkServer},
		{"controller", checkController},
		{"certificates", checkCertificates},
		{"store", checkStore},
		{"volumes", checkVolumes},
		{"cluster-storage", checkClusterStorage},
		{"store-space", checkSpace},
		{"unreadable-jobs", checkUnreadableJobs},
		{"queue", checkQueue},
		{"kueue", checkKueue},
	},
	componentChecks(),
	[]check{
		{"ascend-docker-runtime", checkRuntime},
		{"component-versions", checkReleases},
		{"npu-operator", checkPolicies},
		{"control-plane", nodeCheck(checkControlPlane)},
		{"nodes", checkNodes},
		{"platforms", nodeCheck(checkPlatforms)},
		{"chips", checkChips},
	},
)

// runChecks runs every check. namespace is where to look for the server if no APIService names it. It
// fails only if the cluster does not answer at all.
func runChecks(ctx context.Context, config *rest.Config, namespace string) (Report, error) {
	s, err := readSnapshot(ctx, config, namespace, time.Now())
	if err != nil {
		return Report{}, err
	}
	return s.report(), nil
}

func (s *snapshot) report() (report Report) {
	for _, check := range checks {
		for _, finding := range check.run(s) {
			finding.Check = check.name
			report.Findings = append(report.Findings, finding)
		}
	}
	return report
}

func okf(format string, args ...any) []Finding {
	return []Finding{{Status: OK, Message: fmt.Sprintf(format, args...)}}
}

func found(status Status, message, advice string) []Finding {
	return []Finding{{Status: status, Message: message, Advice: advice}}
}

func unknown(err error) []Finding {
	return found(Unknown, "cannot tell: "+err.Error(),
		"Run this command as a user who is allowed to read that, or when the cluster responds.")
}

// firstFew joins the first few names, and counts the rest.
func firstFew(names []string) string {
	const few = 5
	if len(names) <= few {
		return strings.Join(names, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(names[:few], "; "), len(names)-few)
}
