// Package ranktable serves rank tables from the table cache: as a resource of their own, as a
// subresource of a job, and as the bare bytes of hccl.json. It is not for use outside this module.
package ranktable

import (
	"cmp"
	"context"
	"sort"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

const (
	// cacheSyncTimeout is how long a request waits for the cache to sync, or to observe a new job.
	cacheSyncTimeout = 10 * time.Second
	// newWorkloadTimeout is how long a request waits for the cache to observe another kind of workload, which may not
	// exist.
	newWorkloadTimeout = 500 * time.Millisecond
)

// Storage holds the four routes to a table.
type Storage struct {
	Tables    *REST
	TableFile *FileREST
	JobTable  *ObjectREST
	JobFile   *FileREST
}

// NewStorage serves the tables in cache. jobs is the storage of AscendJobs.
func NewStorage(cache *tablecache.Cache, jobs rest.Getter) Storage {
	tables := finder{cache: cache, jobs: jobs}
	return Storage{
		Tables:    &REST{ObjectREST: ObjectREST{TableConvertor: columns, find: tables.byTableName}, cache: cache},
		TableFile: &FileREST{find: tables.byTableName},
		JobTable:  &ObjectREST{TableConvertor: columns, find: tables.byJobName},
		JobFile:   &FileREST{find: tables.byJobName},
	}
}

type findFunc func(ctx context.Context, name string) (*tablecache.Snapshot, error)

type finder struct {
	cache *tablecache.Cache
	jobs  rest.Getter
}

// byJobName reads the job from the storage, so that a job's table exists as soon as the job is created.
func (f finder) byJobName(ctx context.Context, name string) (*tablecache.Snapshot, error) {
	stored, err := f.jobs.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	job := stored.(*mindxdl.AscendJob)
	waitCtx, cancel := context.WithTimeout(ctx, cacheSyncTimeout)
	defer cancel()
	isCurrent := func(s *tablecache.Snapshot) bool { return s.Describes(job, job.Status.GangGeneration) }
	snapshot, err := f.cache.Await(waitCtx, keyOf(ctx, name), isCurrent)
	if err == nil {
		return snapshot, nil
	}
	if _, err := f.jobs.Get(ctx, name, &metav1.GetOptions{}); err != nil {
		return nil, err // It was deleted meanwhile.
	}
	return nil, errNotSynced()
}

func (f finder) byTableName(ctx context.Context, name string) (*tablecache.Snapshot, error) {
	if strings.Contains(name, ":") {
		return f.ofOtherWorkload(ctx, name)
	}
	snapshot, err := f.byJobName(ctx, name)
	if apierrors.IsNotFound(err) {
		return nil, apierrors.NewNotFound(v1.Resource("ranktables"), name)
	}
	return snapshot, err
}

func (f finder) ofOtherWorkload(ctx context.Context, name string) (*tablecache.Snapshot, error) {
	waitCtx, cancel := context.WithTimeout(ctx, cacheSyncTimeout)
	defer cancel()
	if _, err := f.cache.Get(waitCtx, keyOf(ctx, name)); err != nil {
		return nil, errNotSynced()
	}
	waitCtx, cancel = context.WithTimeout(ctx, newWorkloadTimeout)
	defer cancel()
	exists := func(*tablecache.Snapshot) bool { return true }
	if snapshot, err := f.cache.Await(waitCtx, keyOf(ctx, name), exists); err == nil {
		return snapshot, nil
	}
	err := apierrors.NewNotFound(v1.Resource("ranktables"), name)
	err.ErrStatus.Message += ": a vcjob, deployment or statefulset has a table if it asks for NPUs and has the label " +
		ascend.LabelRingController + " or a volume named " + ascend.TableVolume
	return nil, err
}

func keyOf(ctx context.Context, name string) tablecache.Key {
	return tablecache.Key{Namespace: request.NamespaceValue(ctx), Name: name}
}

// errNotSynced is the response while the cache does not have a table yet. Reporting the table as "initializing" could
// be wrong.
func errNotSynced() error {
	err := apierrors.NewServiceUnavailable("the server has not yet read the cluster's pods")
	err.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	return err
}

// ObjectREST gets one RankTable, with its content.
type ObjectREST struct {
	rest.TableConvertor
	find findFunc
}

var _ rest.Getter = &ObjectREST{}

func (*ObjectREST) New() runtime.Object { return &mindxdl.RankTable{} }
func (*ObjectREST) Destroy()            {}

func (r *ObjectREST) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	snapshot, err := r.find(ctx, name)
	if err != nil {
		return nil, err
	}
	table := toInternal(snapshot.Summary)
	table.HCCL = &runtime.RawExtension{Raw: snapshot.Table.JSON}
	return table, nil
}

// REST is the resource "ranktables". It supports neither create nor delete, so the garbage collector, the namespace
// controller and backup tools ignore it.
type REST struct {
	ObjectREST
	cache *tablecache.Cache
}

var (
	_ rest.Lister               = &REST{}
	_ rest.Watcher              = &REST{}
	_ rest.Scoper               = &REST{}
	_ rest.SingularNameProvider = &REST{}
)

func (*REST) NewList() runtime.Object { return &mindxdl.RankTableList{} }
func (*REST) NamespaceScoped() bool   { return true }
func (*REST) GetSingularName() string { return "ranktable" }

// List returns a page of tables. Earlier versions are not kept, so a later page shows its tables as they are now. Every
// page has the resourceVersion of the first, so a watch from that version misses no change.
func (r *REST) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	tables, version, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	options = cmp.Or(options, &metainternalversion.ListOptions{})
	if options.Continue != "" {
		if tables, version, err = resume(tables, options); err != nil {
			return nil, err
		}
	}
	list := &mindxdl.RankTableList{
		ListMeta: metav1.ListMeta{ResourceVersion: strconv.FormatUint(version, 10)},
		Items:    []mindxdl.RankTable{},
	}
	exact := options.ResourceVersionMatch == metav1.ResourceVersionMatchExact
	if exact && options.ResourceVersion != list.ResourceVersion {
		return nil, apierrors.NewResourceExpired("earlier versions of rank tables are not kept")
	}
	matches := matcher(ctx, options)
	for _, table := range tables {
		if !matches(table) {
			continue
		}
		if options.Limit > 0 && int64(len(list.Items)) == options.Limit {
			list.Continue, err = storage.EncodeContinue("/"+table.Namespace+"/"+table.Name, "/", int64(version))
			return list, err
		}
		list.Items = append(list.Items, *toInternal(table))
	}
	return list, nil
}

// resume returns the sorted tables from where a continue token points, and the version of the first page.
func resume(tables []*v1.RankTable, options *metainternalversion.ListOptions) ([]*v1.RankTable, uint64, error) {
	if options.ResourceVersion != "" && options.ResourceVersion != "0" {
		return nil, 0, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}
	key, version, err := storage.DecodeContinue(options.Continue, "")
	if err != nil || version < 0 {
		return nil, 0, apierrors.NewBadRequest("the continue token is not valid; list again without it")
	}
	namespace, name, _ := strings.Cut(key, "/")
	start := sort.Search(len(tables), func(i int) bool {
		return cmp.Or(cmp.Compare(tables[i].Namespace, namespace), cmp.Compare(tables[i].Name, name)) >= 0
	})
	return tables[start:], uint64(version), nil
}

func (r *REST) current(ctx context.Context) ([]*v1.RankTable, uint64, error) {
	waitCtx, cancel := context.WithTimeout(ctx, cacheSyncTimeout)
	defer cancel()
	tables, version, err := r.cache.List(waitCtx, request.NamespaceValue(ctx))
	if err != nil {
		return nil, 0, errNotSynced()
	}
	return tables, version, nil
}

// toInternal returns a shallow copy of a table in the internal version, which the library expects from a storage.
func toInternal(table *v1.RankTable) *mindxdl.RankTable {
	converted := &mindxdl.RankTable{}
	utilruntime.Must(v1.Convert_v1_RankTable_To_mindxdl_RankTable(table, converted, nil))
	return converted
}
