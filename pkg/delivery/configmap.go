package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/pkg/tablecache"
	"github.com/ascendjob/ascendjob-apiserver/pkg/tablefile"
)

// configMap is a destination that the user made, and of which we change two keys.
type configMap struct {
	client coreclient.ConfigMapInterface
	known  *metav1.PartialObjectMetadata
	state  *configMapState
}

// configMapState says that one version of a ConfigMap agrees with one table, which saves reading it again.
type configMapState struct {
	resourceVersion, etag string
}

func (*configMap) kind() string { return metrics.ToConfigMap }

func (c *configMap) String() string { return "the ConfigMap " + c.known.Name }

func (c *configMap) holds(ctx context.Context, table *tablecache.Snapshot) bool {
	current, err := c.client.Get(ctx, c.known.Name, metav1.GetOptions{})
	return err == nil && current.Data[tablefile.TableName] == string(table.Table.JSON)
}

func (c *configMap) put(ctx context.Context, table *tablecache.Snapshot) error {
	if *c.state == (configMapState{c.known.ResourceVersion, table.ETag()}) {
		return nil
	}
	current, err := c.client.Get(ctx, c.known.Name, metav1.GetOptions{})
	if err != nil {
		return cluster.IgnoreStale(err)
	}
	content, version := string(table.Table.JSON), tablefile.NextVersion(current.Data[tablefile.VersionName], time.Now())
	var tooLarge error
	if room := roomIn(current) - len(version); len(content) > room {
		tooLarge = permanent{fmt.Errorf("the table is %d bytes and it has room for %d; "+
			"have it delivered by spec.rankTable or ranktable-agent instead, or by a volume named ranktable on shared storage", len(content), max(room, 0))}
		content = ranktable.Initializing // Better none than an earlier one.
	}

	if needsWriting(current.Data, content) {
		if current, err = c.patch(ctx, current, content, version); err != nil {
			return cluster.IgnoreStale(err)
		}
	}
	if tooLarge == nil {
		*c.state = configMapState{current.ResourceVersion, table.ETag()}
	}
	return tooLarge
}

// needsWriting leaves alone the user's own way of saying that there is no table yet.
func needsWriting(data map[string]string, content string) bool {
	present := data[tablefile.TableName]
	if content != ranktable.Initializing {
		return present != content || !tablefile.ValidVersion(data[tablefile.VersionName])
	}
	var document struct {
		Status  v1.RankTableState `json:"status"`
		Servers []json.RawMessage `json:"server_list"`
		Ranks   []json.RawMessage `json:"rank_list"`
	}
	// What does not parse is no table, and misleads nobody.
	return json.Unmarshal([]byte(present), &document) == nil && (document.Status == v1.RankTableCompleted || len(document.Servers)+len(document.Ranks) > 0)
}

func roomIn(configMap *corev1.ConfigMap) int {
	room := corev1.MaxSecretSize // The limit of a ConfigMap too.
	for key, value := range configMap.Data {
		if key != tablefile.TableName && key != tablefile.VersionName {
			room -= len(value)
		}
	}
	for _, value := range configMap.BinaryData {
		room -= len(value)
	}
	return room
}

func (c *configMap) patch(ctx context.Context, current *corev1.ConfigMap, content, version string) (*corev1.ConfigMap, error) {
	patch, err := json.Marshal(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: current.ResourceVersion},
		Data:       map[string]string{tablefile.TableName: content, tablefile.VersionName: version},
	})
	if err != nil {
		return nil, err
	}
	return c.client.Patch(ctx, current.Name, types.MergePatchType, patch, metav1.PatchOptions{})
}
