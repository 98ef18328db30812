package ranktable

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
)

// FileREST is the subresource "hccl", which returns the bytes of hccl.json. It does not wait for the table to complete,
// because a waiting request would count against kube-apiserver's small concurrency limit.
type FileREST struct {
	find findFunc
}

var (
	_ rest.Connecter       = &FileREST{}
	_ rest.StorageMetadata = &FileREST{}
)

func (*FileREST) New() runtime.Object                               { return &mindxdl.RankTable{} }
func (*FileREST) Destroy()                                          {}
func (*FileREST) ConnectMethods() []string                          { return []string{http.MethodGet} }
func (*FileREST) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }
func (*FileREST) ProducesMIMETypes(string) []string                 { return []string{runtime.ContentTypeJSON} }
func (*FileREST) ProducesObject(string) any                         { return "" }

func (r *FileREST) Connect(ctx context.Context, name string, _ runtime.Object, _ rest.Responder) (http.Handler, error) {
	return r.find(ctx, name)
}
