package move

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// An export is a compressed backup, cut into ConfigMaps. The server may create ConfigMaps, but not change or delete
// them. So their names come from their content, and an attempt that is repeated finds its earlier parts in place.
const (
	// PartLabel is on every part. Its value is the ID of the move.
	PartLabel = v1.GroupName + "/move"
	partKey   = "part"
	// partBytes is below the limit of 1 MiB for a ConfigMap.
	partBytes = 900 << 10
	// maxExportBytes is an eighth of etcd's default quota. The export must not fill the cluster's own etcd.
	maxExportBytes = 256 << 20
)

func partName(move state.Move, index int) string {
	return fmt.Sprintf("ascendjob-move-%.8s-%.12s-%03d", move.ID, move.Export.Checksum, index)
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func compress(contents *backup.Backup, maxBytes int) ([]byte, error) {
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	if err := errors.Join(contents.Write(compressor), compressor.Close()); err != nil {
		return nil, err
	}
	if file.Len() > maxBytes {
		return nil, fmt.Errorf("the jobs take %d MiB when compressed, and at most %d MiB may pass through the "+
			"cluster's etcd. Delete finished jobs, or move the jobs with `%s backup` and `restore`",
			file.Len()>>20, maxBytes>>20, names.Server)
	}
	return file.Bytes(), nil
}

// writeParts returns the number of parts and their checksum.
func writeParts(ctx context.Context, configMaps coreclient.ConfigMapInterface, move state.Move,
	file []byte) (state.Export, error) {
	move.Export = state.Export{Checksum: checksum(file)}
	for part := range slices.Chunk(file, partBytes) {
		_, err := configMaps.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Name:   partName(move, move.Export.Parts),
				Labels: map[string]string{PartLabel: move.ID},
			},
			BinaryData: map[string][]byte{partKey: part},
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return state.Export{}, err
		}
		move.Export.Parts++
	}
	return move.Export, nil
}

func readParts(ctx context.Context, configMaps coreclient.ConfigMapInterface, move state.Move) (*backup.Backup, error) {
	var file []byte
	for index := range move.Export.Parts {
		part, err := configMaps.Get(ctx, partName(move, index), metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("the export cannot be read: %w", err)
		}
		file = append(file, part.BinaryData[partKey]...)
	}
	if checksum(file) != move.Export.Checksum {
		return nil, errors.New("the export's ConfigMaps do not match their checksum")
	}
	return backup.Read(bytes.NewReader(file))
}
