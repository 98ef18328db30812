package delivery

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// tableOf is the completed table of some pods, or without any, one that is not complete.
func tableOf(pods ...types.UID) *tablecache.Snapshot {
	table := completed("job", 0)
	table.Workload.Spec.Groups = []ranktable.Group{{NPUs: ascend.NPURequest{Resource: ascend.Resource910, Count: 1}}}
	table.Table.Seated = sets.New(pods...)
	if len(pods) == 0 {
		table.Table = &ranktable.Table{JSON: []byte(ranktable.Initializing)}
	} else {
		table.Table.JSON = []byte(`{"status":"completed","last":"` + pods[len(pods)-1] + `"}`)
	}
	table.ETag = func() string { return tablefile.ETag(table.Table.JSON) }
	return table
}

func TestVersionAsTaskDNeedsIt(t *testing.T) {
	shared := folder{t.TempDir(), "ns.j"}
	inFolder := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(shared.root, shared.name, name))
		return string(content)
	}
	// Templates of the ConfigMap sometimes come with a version.
	meta := metav1.ObjectMeta{Namespace: "ns", Name: "rings-config-j"}
	data := map[string]string{tablefile.TableName: ranktable.Initializing, tablefile.VersionName: "0"}
	client := fake.NewSimpleClientset(&corev1.ConfigMap{ObjectMeta: meta, Data: data}).CoreV1().ConfigMaps("ns")
	inConfigMap := func(key string) string {
		current, err := client.Get(t.Context(), meta.Name, metav1.GetOptions{})
		require.NoError(t, err)
		return current.Data[key]
	}

	for place, read := range map[destination]func(string) string{
		shared: inFolder,
		&configMap{client: client, known: &metav1.PartialObjectMetadata{ObjectMeta: meta}, state: &configMapState{}}: inConfigMap,
	} {
		t.Run(place.kind(), func(t *testing.T) {
			var incumbent ownership
			deliver := func(pods ...types.UID) (version int) {
				table := tableOf(pods...)
				r := round{problems: map[*tablecache.Snapshot][]string{}}
				incumbent = r.deliver(t.Context(), place, []*tablecache.Snapshot{table}, incumbent)
				require.Empty(t, r.problems)
				require.Equal(t, string(table.Table.JSON), read(tablefile.TableName))
				version, err := strconv.Atoi(read(tablefile.VersionName))
				require.NoError(t, err)
				return version
			}
			assert.Zero(t, deliver("a", "b"), "the table that the pods start with")
			assert.Zero(t, deliver(), "b is lost")
			incumbent = ownership{} // The server restarts.
			second := deliver("a", "c")
			assert.Positive(t, second)
			assert.Equal(t, second, deliver("a", "c"))

			assert.Zero(t, deliver(), "a is lost, and c has accepted no version yet")
			incumbent = ownership{}
			assert.Greater(t, deliver("c", "d"), second)

			assert.Zero(t, deliver())
			assert.Zero(t, deliver("e", "f"), "the whole gang is new")
			assert.Zero(t, deliver("e", "f"))
			assert.Positive(t, deliver("e", "g"), "a hot switch")
			assert.Zero(t, deliver("h", "g2"), "the whole gang is new, with no time in between")
		})
	}
}
