package workdir

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobclient "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/typed/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
)

const (
	namePrefix = "ascendjob-workdir-"
	// secretType lets an administrator select or exclude these Secrets by a field selector.
	secretType corev1.SecretType = v1.GroupName + "/workdir"
	// keyChecksum is a label with the start of the archive's checksum, and an annotation with all of it.
	keyChecksum = v1.GroupName + "/workdir"
)

func shortChecksum(checksum string) string { return fmt.Sprintf("%.20s", checksum) }

// indexName names an empty Secret. The jobs own it, and it owns the parts. A new owner rewrites an object in etcd, so
// jobs that owned the parts would each write the whole archive again.
func indexName(checksum string) string { return namePrefix + shortChecksum(checksum) }

func partNames(checksum string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", indexName(checksum), i)
	}
	return names
}

// Store ensures that the cluster has the archive for as long as it has the job. The job must be as the server returned
// it, with the archive's Spec. If Store fails, deleting the job removes what Store has created.
func Store(ctx context.Context, c *client.Client, job *v1.AscendJob, archive *Archive) error {
	s, err := newStorage(c)
	if err == nil {
		err = s.store(ctx, job, archive.parts())
	}
	if err != nil {
		return fmt.Errorf("storing the job's code: %w", err)
	}
	return nil
}

// Share is Store for a job whose spec.workdir was copied from another job. It fails if the archive is gone.
func Share(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	s, err := newStorage(c)
	if err == nil {
		err = s.share(ctx, job)
	}
	if err != nil {
		return fmt.Errorf("reusing the job's code: %w", err)
	}
	return nil
}

// storage has the clients for one namespace.
type storage struct {
	secrets coreclient.SecretInterface
	// metadata reads and patches Secrets without downloading their content.
	metadata metadata.ResourceInterface
	jobs     jobclient.AscendJobInterface
}

func newStorage(c *client.Client) (*storage, error) {
	config, err := c.RESTConfig()
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	resource := corev1.SchemeGroupVersion.WithResource("secrets")
	return &storage{
		secrets:  c.Core.Secrets(c.Namespace),
		metadata: metadataClient.Resource(resource).Namespace(c.Namespace),
		jobs:     c.Jobs,
	}, nil
}

func (s *storage) share(ctx context.Context, job *v1.AscendJob) error {
	spec := job.Spec.Workdir
	if spec == nil {
		return nil
	}
	if slices.Equal(spec.SecretNames, partNames(spec.SHA256, len(spec.SecretNames))) {
		return s.store(ctx, job, make([][]byte, len(spec.SecretNames)))
	}
	// The user has created these Secrets, so they must not be deleted with the job.
	for _, name := range spec.SecretNames {
		if _, err := s.metadata.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// store ensures the index and then the parts. A part that is nil must exist already.
func (s *storage) store(ctx context.Context, job *v1.AscendJob, parts [][]byte) error {
	checksum := job.Spec.Workdir.SHA256
	jobOwner := ownerReference(v1.SchemeGroupVersion.String(), "AscendJob", job.Name, job.UID)
	index, err := s.ensure(ctx, claim{secret: newSecret(indexName(checksum), checksum, jobOwner), isAlive: s.isLiveJob})
	if err != nil {
		return err
	}

	indexOwner := ownerReference("v1", "Secret", index.GetName(), index.GetUID())
	isFirst := index.GetOwnerReferences()[0].UID == job.UID
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range partNames(checksum, len(parts)) {
		// Any other owner of a part is an earlier index, which is gone.
		part := claim{secret: newSecret(name, checksum, indexOwner), mustExist: parts[i] == nil, awaitUpload: !isFirst}
		part.secret.Data = map[string][]byte{ascend.WorkdirKey: parts[i]}
		group.Go(func() error {
			_, err := s.ensure(ctx, part)
			return err
		})
	}
	return group.Wait()
}

// isLiveJob reports whether the garbage collector keeps what a job owns.
func (s *storage) isLiveJob(ctx context.Context, owner metav1.OwnerReference) (bool, error) {
	job, err := s.jobs.Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, err
	}
	deletingDependents := job.DeletionTimestamp != nil &&
		slices.Contains(job.Finalizers, metav1.FinalizerDeleteDependents)
	return job.UID == owner.UID && !deletingDependents, nil
}

// ownerReference leaves out blockOwnerDeletion, which would need a permission on the owner's finalizers.
func ownerReference(apiVersion, kind, name string, uid types.UID) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid, Controller: ptr.To(false)}
}

func newSecret(name, checksum string, owner metav1.OwnerReference) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          map[string]string{keyChecksum: shortChecksum(checksum)},
			Annotations:     map[string]string{keyChecksum: checksum},
			OwnerReferences: []metav1.OwnerReference{owner},
		},
		Type:      secretType,
		Immutable: ptr.To(true),
	}
}
