package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// crdWatchTimeout is when kube-apiserver has ended the watches of a CRD that has changed. It waits 5 seconds first, and
// does not report when it is done.
const crdWatchTimeout = 7 * time.Second

// unserveCRD sends the CRD's watchers to the server, and makes them list again.
//
// An etcd back end does not know the CRD's resourceVersions, and answers 410. With cluster storage they look valid, and
// a watcher would keep the CRD's copies of the jobs. A new epoch expires every version from before it.
func (m *migration) unserveCRD(ctx context.Context) error {
	if err := m.serveCRD(false)(ctx); err != nil {
		return err
	}
	record, err := state.ReadRecord(ctx, m.configMaps())
	if err != nil || record.Storage != store.Cluster {
		return err
	}
	select {
	case <-time.After(crdWatchTimeout):
	case <-ctx.Done():
		return ctx.Err()
	}
	patch := fmt.Appendf(nil, `{"epoch":%q}`, uuid.NewString())
	_, err = m.Metadata.Resource(names.Envelopes).
		Patch(ctx, names.Anchor, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
