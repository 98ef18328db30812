package cluster_test

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/apiserver/pkg/storage/etcd3"
	library "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value"
)

// transformer is one that the library's tests can replace while the storage runs.
type transformer struct {
	current atomic.Pointer[value.Transformer]
}

func newPrefixTransformer() *library.PrefixTransformer {
	return library.NewPrefixTransformer([]byte("test!"), false)
}

func (t *transformer) get() value.Transformer { return *t.current.Load() }

func (t *transformer) set(next value.Transformer) (revert func()) {
	previous := t.current.Swap(&next)
	return func() { t.current.Store(previous) }
}

func (t *transformer) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	return t.get().TransformFromStorage(ctx, data, key)
}

func (t *transformer) TransformToStorage(ctx context.Context, data []byte, key value.Context) ([]byte, error) {
	return t.get().TransformToStorage(ctx, data, key)
}

func (t *transformer) UpdatePrefixTransformer(modify library.PrefixTransformerModifier) func() {
	return t.set(modify(newPrefixTransformer()))
}

func (t *transformer) UpdateTransformer(modify library.TransformerModifier) func() {
	return t.set(modify(t.get()))
}

func (t *transformer) setFailing(failing bool) {
	if failing {
		t.set(unreadable{newPrefixTransformer()})
	} else {
		t.set(newPrefixTransformer())
	}
}

type unreadable struct{ value.Transformer }

func (unreadable) TransformFromStorage(context.Context, []byte, value.Context) ([]byte, bool, error) {
	return nil, false, errors.New("bits flipped")
}

// corruptObjectError returns an error of the library's private type for a corrupt object.
func corruptObjectError(ctx context.Context) error {
	_, _, err := etcd3.WithCorruptObjErrorHandlingTransformer(unreadable{}).TransformFromStorage(ctx, nil, nil)
	return err
}
