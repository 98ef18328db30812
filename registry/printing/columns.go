// Package printing turns objects into the tables that `kubectl get` prints. It is not for use
// outside this module.
package printing

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// None is printed in an empty cell.
const None = "<none>"

// Columns is a rest.TableConvertor for objects of type T and lists of them.
type Columns[T runtime.Object] struct {
	Definitions []metav1.TableColumnDefinition
	// Cells returns one value for each definition.
	Cells func(T) []any
}

func (c Columns[T]) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	result := &metav1.Table{}
	if options, ok := options.(*metav1.TableOptions); !ok || options == nil || !options.NoHeaders {
		result.ColumnDefinitions = c.Definitions
	}
	if list, err := meta.ListAccessor(object); err == nil {
		result.ResourceVersion = list.GetResourceVersion()
		result.Continue = list.GetContinue()
		result.RemainingItemCount = list.GetRemainingItemCount()
	} else if single, err := meta.CommonAccessor(object); err == nil {
		result.ResourceVersion = single.GetResourceVersion()
	}

	cells := func(item runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
		typed, ok := item.(T)
		if !ok {
			return nil, fmt.Errorf("%T has no columns here", item)
		}
		return c.Cells(typed), nil
	}
	var err error
	result.Rows, err = table.MetaToTableRow(object, cells)
	return result, err
}
