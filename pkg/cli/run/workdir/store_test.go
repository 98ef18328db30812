package workdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobclient "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/typed/mindxdl/v1"
)

// cluster lets a test play the garbage collector, one step at a time.
type cluster struct {
	mutex     sync.Mutex
	secrets   map[string]*metav1.PartialObjectMetadata
	jobs      map[string]*v1.AscendJob
	creates   int
	createErr error
}

type (
	fakeSecrets struct {
		coreclient.SecretInterface
		*cluster
	}
	fakeMetadata struct {
		metadata.ResourceInterface
		*cluster
	}
	fakeJobs struct {
		jobclient.AscendJobInterface
		*cluster
	}
)

func (f fakeSecrets) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.creates++
	if f.createErr != nil {
		return nil, f.createErr
	}
	if f.secrets[secret.Name] != nil {
		return nil, apierrors.NewAlreadyExists(corev1.Resource("secrets"), secret.Name)
	}
	secret = secret.DeepCopy()
	secret.UID = uuid.NewUUID()
	secret.ResourceVersion = "1"
	f.secrets[secret.Name] = &metav1.PartialObjectMetadata{ObjectMeta: *secret.ObjectMeta.DeepCopy()}
	return secret, nil
}

func (f fakeMetadata) Get(
	_ context.Context, name string, _ metav1.GetOptions, _ ...string,
) (*metav1.PartialObjectMetadata, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.secrets[name] == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
	}
	return f.secrets[name].DeepCopy(), nil
}

func (f fakeMetadata) Patch(
	_ context.Context, name string, _ types.PatchType, data []byte, _ metav1.PatchOptions, _ ...string,
) (*metav1.PartialObjectMetadata, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	patch, decodeErr := jsonpatch.DecodePatch(data)
	before, marshalErr := json.Marshal(f.secrets[name])
	after, applyErr := patch.Apply(before)
	err := errors.Join(decodeErr, marshalErr, applyErr, json.Unmarshal(after, f.secrets[name]))
	return f.secrets[name].DeepCopy(), err
}

func (f fakeJobs) Get(_ context.Context, name string, _ metav1.GetOptions) (*v1.AscendJob, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.jobs[name] == nil {
		return nil, apierrors.NewNotFound(v1.Resource("ascendjobs"), name)
	}
	return f.jobs[name].DeepCopy(), nil
}

var (
	testArchive = &Archive{data: make([]byte, partBytes+1)}
	testParts   = testArchive.Spec().SecretNames
	testIndex   = indexName(testArchive.Spec().SHA256)
)

// withCluster runs a test in which no real time passes.
func withCluster(t *testing.T, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &cluster{secrets: map[string]*metav1.PartialObjectMetadata{}, jobs: map[string]*v1.AscendJob{}})
	})
}

func (c *cluster) storage() *storage {
	return &storage{secrets: fakeSecrets{cluster: c}, metadata: fakeMetadata{cluster: c}, jobs: fakeJobs{cluster: c}}
}

func (c *cluster) change(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
}

func (c *cluster) newJob(name string) *v1.AscendJob {
	job := &v1.AscendJob{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()}}
	job.Spec.Workdir = testArchive.Spec()
	c.change(func() { c.jobs[name] = job })
	return job
}

// submit creates a job, and returns when Store has finished or waits.
func (c *cluster) submit(t *testing.T, name string) <-chan error {
	job := c.newJob(name)
	result := make(chan error, 1)
	go func() { result <- c.storage().store(t.Context(), job, testArchive.parts()) }()
	synctest.Wait()
	return result
}

// assertKept checks that a job owns the index, and that the index owns every part.
func (c *cluster) assertKept(t *testing.T, job string) {
	t.Helper()
	require.ElementsMatch(t, append([]string{testIndex}, testParts...), slices.Collect(maps.Keys(c.secrets)))
	index := c.secrets[testIndex]
	assert.Contains(t, index.OwnerReferences, metav1.OwnerReference{
		APIVersion: "mindxdl.gitee.com/v1", Kind: "AscendJob", Name: job, UID: c.jobs[job].UID, Controller: new(false),
	})
	for _, part := range testParts {
		assert.Contains(t, c.secrets[part].OwnerReferences, metav1.OwnerReference{
			APIVersion: "v1", Kind: "Secret", Name: testIndex, UID: index.UID, Controller: new(false),
		})
	}
}

func TestSweepCreatesEachSecretOnce(t *testing.T) {
	withCluster(t, func(t *testing.T, c *cluster) {
		for i := range 20 {
			result := c.submit(t, fmt.Sprint(i))
			require.Len(t, result, 1, "nothing is waited for")
			require.NoError(t, <-result)
			c.assertKept(t, fmt.Sprint(i))
		}
		assert.Equal(t, 3, c.creates)
		assert.Len(t, c.secrets[testIndex].OwnerReferences, 20)
		assert.Len(t, c.secrets[testParts[0]].OwnerReferences, 1)
	})
}

func TestStoreOutlastsTheCollector(t *testing.T) {
	for name, loseOwner := range map[string]func(*cluster){
		"deleted":   func(c *cluster) { delete(c.jobs, "old") },
		"recreated": func(c *cluster) { c.newJob("old") },
		"deleted in the foreground": func(c *cluster) {
			c.jobs["old"].DeletionTimestamp = new(metav1.Now())
			c.jobs["old"].Finalizers = []string{metav1.FinalizerDeleteDependents}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, c *cluster) {
				require.NoError(t, <-c.submit(t, "old"))
				loseOwner(c)
				// The collector has read the index and the parts, and deletes each although it has a new owner.
				first := c.submit(t, "first")
				second := c.submit(t, "second")
				for _, secret := range append([]string{testIndex}, testParts...) {
					time.Sleep(time.Second)
					require.Empty(t, first)
					require.Empty(t, second)
					c.change(func() { delete(c.secrets, secret) })
				}
				require.NoError(t, errors.Join(<-first, <-second))
				c.assertKept(t, "first")
				c.assertKept(t, "second")
			})
		})
	}
}

func TestStoreUploadsNothingIfTheCollectorKeepsTheSecrets(t *testing.T) {
	for name, collect := range map[string]func(index *metav1.PartialObjectMetadata){
		"removes the dead owner": func(index *metav1.PartialObjectMetadata) {
			index.OwnerReferences = index.OwnerReferences[1:]
		},
		"is not running": func(*metav1.PartialObjectMetadata) {},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, c *cluster) {
				require.NoError(t, <-c.submit(t, "old"))
				delete(c.jobs, "old")
				result := c.submit(t, "new")
				c.change(func() { collect(c.secrets[testIndex]) })
				require.NoError(t, <-result)
				c.assertKept(t, "new")
				assert.Equal(t, 3, c.creates)
			})
		})
	}
}

func TestStoreRepairsTheSecrets(t *testing.T) {
	for name, damage := range map[string]func(*cluster){
		"a missing part": func(c *cluster) { delete(c.secrets, testParts[1]) },
		"no owners": func(c *cluster) {
			for _, secret := range c.secrets {
				secret.OwnerReferences = nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, c *cluster) {
				require.NoError(t, <-c.submit(t, "old"))
				damage(c)
				require.NoError(t, <-c.submit(t, "new"))
				c.assertKept(t, "new")
			})
		})
	}
}

func TestStoreLeavesAnUploadToTheFirstJob(t *testing.T) {
	withCluster(t, func(t *testing.T, c *cluster) {
		require.NoError(t, <-c.submit(t, "first"))
		part := c.secrets[testParts[1]]
		delete(c.secrets, part.Name)
		result := c.submit(t, "second")
		c.change(func() { c.secrets[part.Name] = part })
		require.NoError(t, <-result)
		assert.Equal(t, 3, c.creates)
	})
}

func TestStoreErrors(t *testing.T) {
	for want, damage := range map[string]func(*cluster){
		"has other content": func(c *cluster) { c.secrets[testParts[0]].Annotations = nil },
		"is being deleted":  func(c *cluster) { c.secrets[testIndex].DeletionTimestamp = new(metav1.Now()) },
		"exceeded quota": func(c *cluster) {
			clear(c.secrets)
			c.createErr = apierrors.NewForbidden(corev1.Resource("secrets"), testIndex, errors.New("exceeded quota"))
		},
	} {
		withCluster(t, func(t *testing.T, c *cluster) {
			require.NoError(t, <-c.submit(t, "old"))
			damage(c)
			assert.ErrorContains(t, <-c.submit(t, "new"), want)
			assert.LessOrEqual(t, c.creates, 4, "a rejected create is not repeated")
		})
	}
}

func TestShare(t *testing.T) {
	withCluster(t, func(t *testing.T, c *cluster) {
		share := func(job *v1.AscendJob) error { return c.storage().share(t.Context(), job) }
		assert.ErrorContains(t, share(c.newJob("early")), "is gone; send the directory again with --workdir")
		clear(c.secrets)

		require.NoError(t, <-c.submit(t, "old"))
		require.NoError(t, share(c.newJob("copy")))
		c.assertKept(t, "copy")

		byHand := c.newJob("by-hand")
		byHand.Spec.Workdir = &v1.Workdir{SHA256: strings.Repeat("0", 64), SecretNames: []string{"mine"}}
		assert.ErrorContains(t, share(byHand), `"mine" not found`)
		c.secrets["mine"] = &metav1.PartialObjectMetadata{}
		require.NoError(t, share(byHand))
		assert.Empty(t, c.secrets["mine"].OwnerReferences)
		assert.Len(t, c.secrets, 4)
	})
}
