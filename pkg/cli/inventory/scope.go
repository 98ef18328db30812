package inventory

import (
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
)

// Scope selects jobs. The zero value selects all.
type Scope struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// Selector may be nil.
	Selector labels.Selector
}

// Includes reports whether a job is in the scope.
func (s Scope) Includes(job metav1.Object) bool {
	return s.includes(job.GetNamespace(), job.GetLabels())
}

// IncludesHolder is like Includes. A selector is about AscendJobs, so it matches no other workload.
func (s Scope) IncludesHolder(holder *Holder) bool {
	if holder.Job != nil {
		return s.Includes(holder.Job)
	}
	return !s.hasSelector() && s.includes(holder.Namespace, nil)
}

// IsAll reports whether the scope includes every job.
func (s Scope) IsAll() bool { return s.Namespace == "" && !s.hasSelector() }

func (s Scope) hasSelector() bool { return s.Selector != nil && !s.Selector.Empty() }

func (s Scope) includes(namespace string, set labels.Set) bool {
	return (s.Namespace == "" || s.Namespace == namespace) && (s.Selector == nil || s.Selector.Matches(set))
}

// ScopeFlags are the flags -A and -l.
type ScopeFlags struct {
	allNamespaces bool
	selector      string
}

// AddTo adds the flags to a command.
func (f *ScopeFlags) AddTo(command *cobra.Command) {
	command.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "List the jobs of all namespaces.")
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "List only the jobs that match this label selector.")
}

// ForCluster returns the scope of a view of the whole cluster: all namespaces, unless the user has named one.
func (f *ScopeFlags) ForCluster(c *client.Client) (Scope, error) {
	scope, err := f.ForNamespace(c)
	if !c.HasExplicitNamespace() {
		scope.Namespace = ""
	}
	return scope, err
}

// ForNamespace returns the scope that kubectl would use: the current namespace, unless the user has given -A.
func (f *ScopeFlags) ForNamespace(c *client.Client) (Scope, error) {
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return Scope{}, fmt.Errorf("--selector %q is not a label selector: %w", f.selector, err)
	}
	if f.allNamespaces {
		return Scope{Selector: selector}, nil
	}
	return Scope{Namespace: c.Namespace, Selector: selector}, nil
}
