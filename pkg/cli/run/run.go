package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/follow"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/shape"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/workdir"
)

// defaultTemplate is used if no flag says where the pods come from.
const defaultTemplate = "default"

// plan is everything that `run` will create.
type plan struct {
	job *v1.AscendJob
	// archive is nil if the job has no code, or has that of another job.
	archive *workdir.Archive
	// warnings are printed after the submission, so that an error is the only line.
	warnings []string
}

func (o *options) run(ctx context.Context, c *client.Client, name string) error {
	p, err := o.plan(ctx, c, name)
	if err != nil {
		return err
	}
	if o.dryRun.Value != dryRunNone {
		return o.runDry(ctx, c, p)
	}
	job, err := submit(ctx, c, p)
	if err != nil {
		return err
	}
	for _, warning := range p.warnings {
		c.Warnf("%s", warning)
	}
	if o.detach {
		return o.print(c, client.ForPrinting(job), p.describe("created"))
	}
	c.Noticef("%s", p.describe("created"))
	return follow.Job(ctx, c, job, &o.printer)
}

// print writes the value in the format of --output, or else the line.
func (o *options) print(c *client.Client, value any, line string) error {
	if !o.printer.IsText() {
		return o.printer.Encode(c.Out, value)
	}
	_, err := fmt.Fprintln(c.Out, line)
	return err
}

func (p plan) describe(done string) string {
	gang := layout.Of(p.job)
	npus := "no NPUs"
	if gang.Chips() > 0 {
		npus = output.Count(gang.Chips(), "NPU")
	}
	text := fmt.Sprintf("ascendjob.%s/%s %s: %s in %s",
		v1.GroupName, p.job.Name, done, npus, output.Count(gang.Pods(), "pod"))
	if p.archive != nil {
		text += fmt.Sprintf(", with %s (%s compressed)",
			output.Count(p.archive.Files, "file"), workdir.FormatBytes(p.archive.CompressedBytes()))
	}
	return text
}

// plan only reads.
func (o *options) plan(ctx context.Context, c *client.Client, name string) (p plan, err error) {
	if p.job, err = o.readSource(ctx, c); err != nil {
		return p, err
	}
	p.job.SetGroupVersionKind(v1.SchemeGroupVersion.WithKind("AscendJob"))
	p.job.Name = name
	if err := o.changes.apply(p.job); err != nil {
		return p, err
	}
	if o.from == "" || o.npus.IsSet || o.npusPerPod.IsSet {
		if p.warnings, err = o.setSize(ctx, c, p.job); err != nil {
			return p, err
		}
	}
	if o.workdir != "" {
		if p.archive, err = workdir.Pack(o.workdir); err != nil {
			return p, err
		}
		code := p.archive.Spec()
		if old := p.job.Spec.Workdir; old != nil {
			code.MountPath = old.MountPath
		}
		p.job.Spec.Workdir = code
		p.warnings = append(p.warnings, p.archive.Warnings...)
	}
	p.warnings = append(p.warnings, warnOfPlainPython(layout.Of(p.job))...)
	if o.from != "" {
		p.warnings = append(p.warnings, warnOfOldTable(layout.Of(p.job), o.from)...)
	}
	return p, nil
}

// readSource returns the job that --from, --template or --image gives, before any change.
func (o *options) readSource(ctx context.Context, c *client.Client) (*v1.AscendJob, error) {
	if o.from != "" {
		source, err := c.GetJob(ctx, o.from)
		if err != nil {
			return nil, err
		}
		return jobFromJob(source)
	}
	template := &corev1.PodTemplate{}
	template.Template.Spec.Containers = []corev1.Container{{Name: ascend.ContainerName}}
	if o.template != "" || o.changes.image == "" {
		var err error
		name := cmp.Or(o.template, defaultTemplate)
		template, err = c.Core.PodTemplates(c.Namespace).Get(ctx, name, metav1.GetOptions{})
		if o.template == "" && apierrors.IsNotFound(err) {
			return nil, errors.New("there is no image; give --image, --template or --from, " +
				"or create the PodTemplate " + defaultTemplate + " in the namespace " + c.Namespace)
		}
		if err != nil {
			return nil, c.ExplainError(err)
		}
	}
	return jobFromTemplate(template, o.framework.Value)
}

func (o *options) setSize(ctx context.Context, c *client.Client, job *v1.AscendJob) (warnings []string, err error) {
	if o.hasNoNPUs() {
		resize(job, shape.Shape{Pods: 1})
		return nil, nil
	}
	gang := layout.Of(job)
	request := shapeRequest(gang)
	if o.from != "" {
		request = resizeRequest(gang)
	}
	request.NPUs = cmp.Or(int64(o.npus.Number), request.NPUs)
	request.NPUsPerPod = int64(o.npusPerPod.Number)

	nodes, err := readNodes(ctx, c.Core.Nodes().List, &modelRole(gang).Template.Spec)
	unseen := "no node that the job can use has NPUs"
	if apierrors.IsForbidden(err) {
		nodes, unseen = &shape.Nodes{}, "you may not list nodes"
	} else if err != nil {
		return nil, fmt.Errorf("reading the nodes: %w", err)
	}
	found, err := shape.Find(request, nodes)
	if found.Assumption != "" {
		warnings = []string{fmt.Sprintf("%s, so this assumes %s; name other hardware with --node-selector %s=TYPE, "+
			"or in a PodTemplate", unseen, found.Assumption, ascend.LabelAcceleratorType)}
	}
	switch {
	case err != nil && warnings != nil:
		return nil, fmt.Errorf("%w (%s)", err, warnings[0])
	case err != nil:
		return nil, err
	}
	resize(job, found)
	return warnings, nil
}
