package evidence

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

type endlessLine struct{}

func (endlessLine) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}

func TestTheEndOfALogIsKept(t *testing.T) {
	long := io.MultiReader(io.LimitReader(endlessLine{}, 100<<20), strings.NewReader("the end\n"))
	log, err := readTail(long, maxStreamBytes)
	require.NoError(t, err)
	assert.Len(t, log, archive.MaxLogBytes)
	assert.Equal(t, "the end\n", strings.TrimLeft(string(log), "\x00"))
	assert.Less(t, cap(log), 2*archive.MaxLogBytes)

	log, err = readTail(strings.NewReader(strings.Repeat("line\n", 300)+"no newline"), maxStreamBytes)
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("line\n", 199)+"no newline", string(log))

	_, err = readTail(endlessLine{}, 1<<20)
	assert.ErrorContains(t, err, "more than 1048576 bytes")
}

func TestSpaceIsLimited(t *testing.T) {
	c := New(Config{})
	archiveIn := func(namespace string, number int) *metav1.PartialObjectMetadata {
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        fmt.Sprint(number),
			Annotations: map[string]string{names.AnnotationEvidenceBytes: "999999999999"},
		}}
	}
	fill := func(namespace string) {
		for number := range 1000 {
			c.ConfigMapChanged(nil, archiveIn(namespace, number))
		}
	}
	reserve := func(namespace, name string) error {
		_, err := c.space.reserve(types.NamespacedName{Namespace: namespace, Name: name},
			func(allowed int) (int, bool) { return 1000, allowed >= 1000 })
		return err
	}

	fill("a")
	assert.ErrorContains(t, reserve("a", "new"), "in the namespace has reached its limit of 16 MiB")
	assert.NoError(t, reserve("a", "0"), "an archive can be rewritten")
	assert.NoError(t, reserve("b", "new"), "false sizes affect only their own namespace")

	for namespace := range 7 {
		fill(fmt.Sprint(namespace))
	}
	assert.ErrorContains(t, reserve("c", "new"), "in the cluster has reached its limit of 128 MiB")
	for number := range 1000 {
		c.ConfigMapChanged(archiveIn("a", number), nil)
	}
	assert.NoError(t, reserve("c", "new"))
}

func TestANamespaceWaitsOnlyForItself(t *testing.T) {
	limit := newNamespaceLimit(1)
	releaseA, err := limit.acquire(t.Context(), "a")
	require.NoError(t, err)
	releaseB, err := limit.acquire(t.Context(), "b")
	require.NoError(t, err)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = limit.acquire(ended, "a")
	require.ErrorIs(t, err, context.Canceled)
	releaseA()
	releaseB()
	assert.Empty(t, limit.semaphores)
}
