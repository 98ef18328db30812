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
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// annotationLastVersion keeps the version of a withdrawn table, so that the next one is above it. It is
// there only while the ConfigMap says "initializing".
const annotationLastVersion = "ranktable.mindxdl.gitee.com/last-version"

// configMap is a destination that the user has created. Only two of its keys are changed.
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

func (c *configMap) put(ctx context.Context, table *tablecache.Snapshot, allPodsNew bool) error {
	if *c.state == (configMapState{c.known.ResourceVersion, table.ETag()}) && !allPodsNew {
		return nil
	}
	current, err := c.client.Get(ctx, c.known.Name, metav1.GetOptions{})
	if err != nil {
		return markStale(err)
	}
	content := string(table.Table.JSON)
	last := tablefile.HigherVersion(current.Data[tablefile.VersionName], current.Annotations[annotationLastVersion])
	version := tablefile.NextVersion(last, time.Now())
	var tooLarge error
	if free := freeBytes(current) - len(version); len(content) > free {
		tooLarge = tooLargeError(len(content), max(free, 0))
		content = ranktable.Initializing // An earlier table would be wrong.
	}

	var lastVersion *string
	switch {
	case content == ranktable.Initializing:
		version = tablefile.BaseVersion
		lastVersion = &last
	case allPodsNew || !hasHadTable(current):
		version = tablefile.BaseVersion
	}

	if needsWriting(current.Data, content) || allPodsNew && current.Data[tablefile.VersionName] != version {
		current, err = c.patch(ctx, current, content, version, lastVersion)
		if err != nil {
			return markStale(err)
		}
		logWrite(ctx, c, table, content == ranktable.Initializing)
	}
	if tooLarge == nil {
		*c.state = configMapState{current.ResourceVersion, table.ETag()}
	}
	return tooLarge
}

func tooLargeError(size, free int) error {
	const remedy = "have it delivered by spec.rankTable or ranktable-agent instead, " +
		"or by a volume named ranktable on shared storage"
	return permanentError{fmt.Errorf("the table is %d bytes and it has room for %d; %s", size, free, remedy)}
}

// markStale returns errStale if the ConfigMap has changed or gone.
func markStale(err error) error {
	if kube.IgnoreStale(err) == nil {
		return errStale
	}
	return err
}

// needsWriting reports whether a ConfigMap must be changed. A placeholder that the user wrote is kept until there is a
// table.
func needsWriting(data map[string]string, content string) bool {
	present := data[tablefile.TableName]
	version := data[tablefile.VersionName]
	if content == ranktable.Initializing {
		return isTable(present) || isRaised(version)
	}
	return present != content || !tablefile.ValidVersion(version)
}

// hasHadTable reports whether pods may have read a table from the ConfigMap.
func hasHadTable(configMap *corev1.ConfigMap) bool {
	_, withdrawn := configMap.Annotations[annotationLastVersion]
	return withdrawn || isRaised(configMap.Data[tablefile.VersionName]) || isTable(configMap.Data[tablefile.TableName])
}

func isRaised(version string) bool {
	return tablefile.HigherVersion(version, tablefile.BaseVersion) != tablefile.BaseVersion
}

func isTable(content string) bool {
	var document struct {
		Status  v1.RankTableState `json:"status"`
		Servers []json.RawMessage `json:"server_list"`
		Ranks   []json.RawMessage `json:"rank_list"`
	}
	// Content that does not parse cannot be mistaken for a table.
	return json.Unmarshal([]byte(content), &document) == nil &&
		(document.Status == v1.RankTableCompleted || len(document.Servers)+len(document.Ranks) > 0)
}

func freeBytes(configMap *corev1.ConfigMap) int {
	free := corev1.MaxSecretSize // The limit of a ConfigMap too.
	for key, value := range configMap.Data {
		if key != tablefile.TableName && key != tablefile.VersionName {
			free -= len(value)
		}
	}
	for _, value := range configMap.BinaryData {
		free -= len(value)
	}
	return free
}

// patch removes the annotation with the last version if lastVersion is nil.
func (c *configMap) patch(
	ctx context.Context, current *corev1.ConfigMap, content, version string, lastVersion *string,
) (*corev1.ConfigMap, error) {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{
			"resourceVersion": current.ResourceVersion,
			"annotations":     map[string]*string{annotationLastVersion: lastVersion},
		},
		"data": map[string]string{tablefile.TableName: content, tablefile.VersionName: version},
	})
	if err != nil {
		return nil, err
	}
	return c.client.Patch(ctx, current.Name, types.MergePatchType, patch, metav1.PatchOptions{})
}
