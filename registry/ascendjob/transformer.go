package ascendjob

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/utils/lru"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
)

// maxTrustedWrites is how many of its latest writes the server reads back without checking them.
const maxTrustedWrites = 4096

// withDecoding configures how a storage reads records: it returns a placeholder for each that cannot be served, and
// the versions of a large job share memory.
type withDecoding struct{ generic.RESTOptionsGetter }

func (g withDecoding) GetRESTOptions(resource schema.GroupResource,
	example runtime.Object) (generic.RESTOptions, error) {
	options, err := g.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err == nil {
		options.StorageConfig.Transformer = newRecordChecker(options.StorageConfig.Transformer)
		options.StorageConfig.Codec = newSharingCodec(options.StorageConfig.Codec)
	}
	return options, err
}

// recordChecker checks each record on its way from and to etcd. It is a transformer and not a codec, because a codec
// is not told the record's key.
type recordChecker struct {
	encryption value.Transformer
	written    *lru.Cache
}

func newRecordChecker(encryption value.Transformer) recordChecker {
	if encryption == nil {
		encryption = identity.NewEncryptCheckTransformer()
	}
	return recordChecker{encryption: encryption, written: lru.New(maxTrustedWrites)}
}

// recordID identifies a record under one job's key.
type recordID struct {
	key    string
	digest [sha256.Size]byte
}

func recordIDOf(record []byte, etcdKey value.Context) recordID {
	directory, name := path.Split(string(etcdKey.AuthenticatedData()))
	return recordID{key: path.Base(directory) + "/" + name, digest: sha256.Sum256(record)}
}

func (c recordChecker) TransformFromStorage(ctx context.Context, data []byte,
	etcdKey value.Context) ([]byte, bool, error) {
	record, stale, err := c.encryption.TransformFromStorage(ctx, data, etcdKey)
	if err != nil {
		return nil, false, err // A wrong encryption key says nothing about the job.
	}
	id := recordIDOf(record, etcdKey)
	if _, trusted := c.written.Get(id); trusted {
		return record, stale, nil
	}
	job, readable := stored.Read(id.key, record)
	if readable {
		return record, stale, nil
	}
	// An update that changes nothing is not written if it encodes to these bytes, unless they are stale. The codec
	// ends them with a newline. lostUIDStorage.Delete says why an empty record is stale.
	placeholder, err := json.Marshal(job)
	return append(placeholder, '\n'), len(data) == 0, err
}

func (c recordChecker) TransformToStorage(ctx context.Context, record []byte, etcdKey value.Context) ([]byte, error) {
	// Validation should have rejected such a job already. The controller's writes have no request, and change only the
	// status.
	if _, requested := request.RequestInfoFrom(ctx); requested {
		if _, err := stored.Decode(record); err != nil {
			return nil, fmt.Errorf("the job is not stored, because it could not be read again: %.300w", err)
		}
	}
	c.written.Add(recordIDOf(record, etcdKey), nil)
	return c.encryption.TransformToStorage(ctx, record, etcdKey)
}
