package report

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/usage"
)

// Cluster is the report of the cluster. It has the results of three commands, from one reading.
type Cluster struct {
	Origin
	Nodes nodes.View `json:"nodes"`
	Queue queue.View `json:"queue"`
	Usage usage.View `json:"usage"`
	// Unknown lists what could not be read, and so is missing from the report.
	Unknown []string `json:"unknown,omitempty"`

	hasNodes bool
}

func readCluster(ctx context.Context, c *client.Client, flags *inventory.ScopeFlags, origin Origin) (report, error) {
	scope, err := flags.ForCluster(c)
	if err != nil {
		return nil, err
	}
	cluster, err := inventory.Read(ctx, c, inventory.Request{Parts: inventory.AllParts, Scope: scope})
	if err != nil {
		return nil, err
	}
	return BuildCluster(cluster, origin), nil
}

// BuildCluster does no I/O. The report has the time at which the cluster was read.
func BuildCluster(cluster *inventory.Cluster, origin Origin) *Cluster {
	origin.Time = metav1.NewTime(cluster.Time)
	report := &Cluster{
		Origin:   origin,
		Nodes:    nodes.Build(cluster),
		Queue:    queue.Build(cluster),
		Usage:    usage.Build(cluster, usage.ByNamespace),
		hasNodes: cluster.Has(inventory.Nodes),
	}
	for _, gap := range cluster.Gaps {
		report.Unknown = append(report.Unknown, gap.String())
	}
	for _, job := range report.Usage.Uncounted {
		if job.Reason == usage.Unreadable {
			report.Unknown = append(report.Unknown, "the stored record of the job "+job.Namespace+"/"+job.Job)
		}
	}
	return report
}

// HTML returns the cluster's page.
func (c *Cluster) HTML() ([]byte, error) { return render("cluster.html", clusterPage{c}) }

func (c *Cluster) unread() []string { return c.Unknown }
