// Package doctor says whether a cluster is fit for AscendJobs, before the server is installed and
// after. It reads the cluster once and changes nothing; the checks are pure functions of what it
// read. It is not for use outside this module.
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

const (
	OK Status = "ok"
	// Note is something to know that needs no cure, such as an optional component that is absent.
	Note    Status = "note"
	Warning Status = "warning"
	Error   Status = "error"
	// Unknown means that the check could not see what it needs.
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

// check is a question about a cluster. It has no findings where it does not apply.
type check struct {
	name string
	run  func(*survey) []Finding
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
		{"store-space", checkSpace},
		{"unreadable-jobs", checkUnreadableJobs},
		{"queue", checkQueue},
	},
	componentChecks(),
	[]check{
		{"ascend-docker-runtime", checkRuntime},
		{"component-versions", checkReleases},
		{"npu-operator", checkPolicies},
		{"control-plane", ofNodes(checkControlPlane)},
		{"nodes", ofNodes(checkNodeConditions)},
		{"platforms", ofNodes(checkPlatforms)},
		{"chips", checkChips},
	},
)

// Examine runs every check. namespace is where to look for the server if no APIService says. It
// fails only if the cluster does not answer at all.
func Examine(ctx context.Context, config *rest.Config, namespace string) (Report, error) {
	s, err := takeSurvey(ctx, config, namespace, time.Now())
	if err != nil {
		return Report{}, err
	}
	return s.report(), nil
}

func (s *survey) report() (report Report) {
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
	return found(Unknown, "cannot tell: "+err.Error(), "Run this as a user who may read that, or when the cluster answers.")
}

// some names the first few of many things.
func some(names []string) string {
	const few = 5
	if len(names) <= few {
		return strings.Join(names, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(names[:few], "; "), len(names)-few)
}
