package delivery

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// tableOf is the completed table of some pods, or without any, one that is not complete.
func tableOf(pods ...types.UID) *tablecache.Snapshot {
	table := completed("job", 0)
	table.Workload.Spec.Groups = []ranktable.Group{{NPUs: ascend.NPURequest{Resource: ascend.Resource910, Count: 1}}}
	table.Table.PodUIDs = sets.New(pods...)
	if len(pods) == 0 {
		table.Table = &ranktable.Table{JSON: []byte(ranktable.Initializing)}
	} else {
		table.Table.JSON = []byte(`{"status":"completed","last":"` + pods[len(pods)-1] + `"}`)
	}
	table.ETag = func() string { return tablefile.ETag(table.Table.JSON) }
	return table
}

func TestVersionAsTaskDNeedsIt(t *testing.T) {
	shared := directory{t.TempDir(), "ns.j"}
	inDirectory := func(name string) string {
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

	known := &metav1.PartialObjectMetadata{ObjectMeta: meta}
	for target, read := range map[destination]func(string) string{
		shared: inDirectory,
		&configMap{client: client, known: known, state: &configMapState{}}: inConfigMap,
	} {
		t.Run(target.kind(), func(t *testing.T) {
			var previous ownership
			deliver := func(pods ...types.UID) (version int) {
				table := tableOf(pods...)
				r := syncResult{messages: map[*tablecache.Snapshot][]string{}}
				previous = r.deliver(t.Context(), target, []*tablecache.Snapshot{table}, previous)
				require.Empty(t, r.messages)
				require.Equal(t, string(table.Table.JSON), read(tablefile.TableName))
				version, err := strconv.Atoi(read(tablefile.VersionName))
				require.NoError(t, err)
				return version
			}
			assert.Zero(t, deliver("a", "b"), "the table that the pods start with")
			assert.Zero(t, deliver(), "b is lost")
			previous = ownership{} // The server restarts.
			second := deliver("a", "c")
			assert.Positive(t, second)
			assert.Equal(t, second, deliver("a", "c"))

			assert.Zero(t, deliver(), "a is lost, and c has accepted no version yet")
			previous = ownership{}
			assert.Greater(t, deliver("c", "d"), second)

			assert.Zero(t, deliver())
			assert.Zero(t, deliver("e", "f"), "the whole gang is new")
			assert.Zero(t, deliver("e", "f"))
			assert.Positive(t, deliver("e", "g"), "a hot switch")
			assert.Zero(t, deliver("h", "g2"), "the whole gang is new, with no time in between")
		})
	}
}

func TestOnlyWritesThatChangeSomethingAreLogged(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "ns", Name: "rings-config-j"}
	client := fake.NewSimpleClientset(&corev1.ConfigMap{ObjectMeta: meta}).CoreV1().ConfigMaps("ns")
	for _, target := range []destination{
		directory{t.TempDir(), "ns.j"},
		&configMap{client: client, known: &metav1.PartialObjectMetadata{ObjectMeta: meta}, state: &configMapState{}},
	} {
		var lines []string
		log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
		for _, pods := range [][]types.UID{nil, {"a", "b"}, {"a", "b"}, nil, nil} {
			require.NoError(t, target.put(klog.NewContext(t.Context(), log), tableOf(pods...), false))
		}
		require.Len(t, lines, 2, target.kind())
		assert.Contains(t, lines[0], "Delivered rank table")
		assert.Contains(t, lines[1], "Withdrew rank table")
	}
}
