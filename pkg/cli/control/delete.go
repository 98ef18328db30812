package control

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

func newDeleteCommand(factory *client.Factory) *cobra.Command {
	var printer output.Printer
	command := factory.NameCommand(&cobra.Command{
		Use:   "delete JOB",
		Short: "Delete a job and its pods, without waiting until they are gone",
	}, func(ctx context.Context, c *client.Client, name string) error {
		options := metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}
		if err := c.Jobs.Delete(ctx, name, options); err != nil {
			return c.ExplainError(err)
		}
		return printer.Print(c.Out, Change{Namespace: c.Namespace, Job: name, Done: "deleted"})
	})
	printer.AddFlag(command)
	return command
}
