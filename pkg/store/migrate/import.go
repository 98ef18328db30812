package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

var jobsResource = v1.SchemeGroupVersion.WithResource("ascendjobs")

// ImportIfRequested is the server's part of a migration. It copies the CRD's jobs straight into the store, so the API
// needs no way for anyone to choose a job's UID or status.
func ImportIfRequested(ctx context.Context, target store.Interface, clients kube.Clients, namespace string,
	takeOver TakeOverFunc) error {
	configMaps := clients.Kube.CoreV1().ConfigMaps(namespace)
	if record, err := state.ReadRecord(ctx, configMaps); err != nil || record.Migration != state.Importing {
		return err
	}
	return target.WithLock(ctx, func(ctx context.Context) error {
		// Another replica may have imported the jobs while this one waited for the lock.
		if record, err := state.ReadRecord(ctx, configMaps); err != nil || record.Migration != state.Importing {
			return err
		}
		imported, err := copyJobs(ctx, target, clients, takeOver)
		if err != nil {
			return err
		}
		return state.UpdateRecord(ctx, configMaps, func(record *state.Record) error {
			if record.Migration == state.Importing {
				imported.FormerIDs = record.FormerIDs
				*record = imported
			}
			return nil
		})
	})
}

// copyJobs loads the CRD's jobs into the store under a new identity, and returns the record for that store.
func copyJobs(ctx context.Context, target store.Interface, clients kube.Clients,
	takeOver TakeOverFunc) (state.Record, error) {
	contents, listErr := listJobs(ctx, clients)
	dependents, dependentsErr := ownership.ListDependents(ctx, clients, ownership.OwnedByJob)
	if err := errors.Join(listErr, dependentsErr); err != nil {
		return state.Record{}, err
	}
	jobs, err := contents.Decode()
	if err != nil {
		return state.Record{}, err
	}
	identity := store.NewIdentity()
	record := state.Record{ID: identity.ID, Storage: target.Kind(), Migration: state.Switching, Imported: digest(jobs)}
	byJob := ownership.ByJob(dependents)
	for _, job := range jobs {
		job.Status = takeOver(job, byJob[job.UID].Pods, time.Now())
	}
	if err := backup.Load(ctx, target, identity, jobs); err != nil {
		return state.Record{}, err
	}
	klog.FromContext(ctx).Info("Copied the CRD's jobs", "jobs", len(jobs))
	return record, nil
}

// listJobs reads the jobs from the CRD or the server, whichever serves them, with every field that they have there.
func listJobs(ctx context.Context, clients kube.Clients) (*backup.Backup, error) {
	contents := &backup.Backup{Taken: time.Now().UTC().Truncate(time.Second)}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return clients.Dynamic.Resource(jobsResource).List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(job runtime.Object) error {
		encoded, err := json.Marshal(job)
		contents.Jobs = append(contents.Jobs, encoded)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listing the jobs: %w", err), findUnlistable(ctx, clients))
	}
	return contents, nil
}

// findUnlistable names the jobs that can break a list, such as one that is nested too deeply.
func findUnlistable(ctx context.Context, clients kube.Clients) (found error) {
	names, err := clients.Metadata.Resource(jobsResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil // The list has failed for another reason.
	}
	for _, job := range names.Items {
		record, err := clients.Kube.Discovery().RESTClient().Get().AbsPath("apis", v1.SchemeGroupVersion.String()).
			Namespace(job.Namespace).Resource(jobsResource.Resource).Name(job.Name).DoRaw(ctx)
		if err != nil {
			continue
		}
		if _, err := stored.Decode(record); err != nil {
			err = fmt.Errorf("correct or delete the job %s/%s: %.300q", job.Namespace, job.Name, err.Error())
			found = errors.Join(found, err)
		}
	}
	return found
}

// digest identifies a set of jobs, each in one version.
func digest(jobs []*v1.AscendJob) string {
	versions := make([]string, len(jobs))
	for i, job := range jobs {
		versions[i] = string(job.UID) + "@" + job.ResourceVersion
	}
	slices.Sort(versions)
	sum := sha256.Sum256([]byte(strings.Join(versions, " ")))
	return hex.EncodeToString(sum[:])
}
