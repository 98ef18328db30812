package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// Summaries is the result of `wait` for several jobs, ordered by name.
type Summaries struct {
	Items []jobstatus.Summary `json:"items"`
}

// Describe implements output.Result.
func (s Summaries) Describe(p *output.Page) {
	for _, item := range s.Items {
		item.Describe(p)
	}
}

// tally has the state of each job that is waited for.
type tally struct {
	isOver  func(*v1.AscendJob) bool
	pending map[string]*v1.AscendJob
	last    map[string]jobstatus.Summary
	failed  int
}

// runSeveral waits with one watch. A job that fails does not end the wait for the others.
func (o *options) runSeveral(ctx context.Context, c *client.Client, names []string) error {
	selection := metav1.ListOptions{LabelSelector: o.selector}
	jobs, err := readJobs(ctx, c, selection, names)
	if err != nil {
		return err
	}
	t := &tally{isOver: o.isOver, pending: jobs, last: map[string]jobstatus.Summary{}}
	for _, job := range jobs {
		t.observe(job)
	}

	ctx, cancel := client.WithTimeout(ctx, o.timeout)
	defer cancel()
	progress := output.NewProgress(c.ErrOut)
	isDone := func() (bool, error) {
		if len(t.pending) > 0 {
			line := fmt.Sprintf("waiting for %d of %s; %d failed",
				len(t.pending), output.Count(len(t.last), "job"), t.failed)
			progress.Show(line, line)
		}
		return len(t.pending) == 0, nil
	}
	if done, _ := isDone(); !done {
		err = client.WatchUntil(ctx, c, c.Jobs, selection, func(store cache.Store) (bool, error) {
			for name := range t.pending {
				if _, exists, _ := store.GetByKey(cache.NewObjectName(c.Namespace, name).String()); !exists {
					t.lose(name)
				}
			}
			return isDone()
		}, func(event watch.Event) (bool, error) {
			job := event.Object.(*v1.AscendJob)
			if t.observe(job); event.Type == watch.Deleted {
				t.lose(job.Name)
			}
			return isDone()
		})
	}
	progress.Clear()

	var exitErr error
	if errors.Is(err, client.ErrTimeout) {
		c.Noticef("gave up after %s", o.timeout)
		exitErr = exit.ErrUndecided
	} else if err != nil {
		return err
	}
	if t.failed > 0 {
		exitErr = exit.ErrNo
	}
	byName := func(a, b jobstatus.Summary) int { return cmp.Compare(a.Job, b.Job) }
	return cmp.Or(o.printer.Print(c.Out, Summaries{slices.SortedFunc(maps.Values(t.last), byName)}), exitErr)
}

// readJobs returns the named jobs, or without names the selected ones.
func readJobs(
	ctx context.Context, c *client.Client, selection metav1.ListOptions, names []string,
) (map[string]*v1.AscendJob, error) {
	wanted := sets.New[string]()
	for _, name := range names {
		wanted.Insert(client.TrimKind(name))
	}
	jobs := map[string]*v1.AscendJob{}
	err := inspect.Each(ctx, c.Jobs.List, selection, func(job *v1.AscendJob) {
		if len(wanted) == 0 || wanted.Has(job.Name) {
			jobs[job.Name] = job
		}
	})
	switch missing := sets.List(wanted.Difference(sets.KeySet(jobs))); {
	case err != nil:
		return nil, c.ExplainError(err)
	case len(missing) > 0:
		resource := v1.SchemeGroupVersion.WithResource("ascendjobs").GroupResource()
		return nil, c.ExplainError(apierrors.NewNotFound(resource, missing[0]))
	case len(jobs) == 0:
		return nil, fmt.Errorf("no job matches %q in the namespace %s", selection.LabelSelector, c.Namespace)
	}
	return jobs, nil
}

func (t *tally) observe(job *v1.AscendJob) {
	first := t.pending[job.Name]
	if first == nil {
		return
	}
	if first.UID != job.UID {
		t.lose(job.Name)
		return
	}
	t.last[job.Name] = jobstatus.Summarize(job)
	if t.isOver(job) {
		delete(t.pending, job.Name)
	}
	if jobstatus.State(job) == v1.JobFailed {
		t.failed++
	}
}

// lose records that a job is gone, unless the wait for it was over before that.
func (t *tally) lose(name string) {
	if t.pending[name] == nil {
		return
	}
	delete(t.pending, name)
	summary := t.last[name]
	summary.Message = messageDeleted
	t.last[name] = summary
	t.failed++
}
