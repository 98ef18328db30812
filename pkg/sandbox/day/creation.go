package day

import (
	"context"
	"encoding/json"
	"fmt"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// Stores are where the sandbox keeps its objects. No request can change a creationTimestamp, so it is changed there.
// Such a write can undo a status that has just been written. The controller or the scheduler then writes it again.
type Stores struct {
	Jobs store.Interface
	// Cluster is the etcd of the sandbox's kube-apiserver.
	Cluster clientv3.KV
}

// backdateCreation includes the PodGroups, because their age decides the order in a queue.
func (d *Day) backdateCreation(ctx context.Context, stores Stores) error {
	_, entries, err := stores.Jobs.ReadAll(ctx)
	if err != nil {
		return err
	}
	records := map[string][]byte{}
	for _, entry := range entries {
		records[entry.Key] = entry.Data
	}
	var changed []store.Entry
	for _, s := range stories {
		entry := store.Entry{Key: s.team + "/" + s.name}
		job, err := stored.Decode(records[entry.Key])
		if err != nil {
			return fmt.Errorf("reading job %s from the store: %w", entry.Key, err)
		}
		job.CreationTimestamp = metav1.NewTime(s.submitted().before(d.end))
		if entry.Data, err = json.Marshal(job); err != nil {
			return err
		}
		changed = append(changed, entry)
		if s.end() == 0 {
			key := path.Join("/registry", scheduling.GroupName, "podgroups", s.team, layout.PodGroupName(job))
			if err := setCreationTime(ctx, stores.Cluster, key, job.CreationTimestamp); err != nil {
				return err
			}
		}
	}
	return stores.Jobs.Write(ctx, changed, nil)
}

// setCreationTime is for a custom resource, which kube-apiserver stores as JSON.
func setCreationTime(ctx context.Context, etcd clientv3.KV, key string, created metav1.Time) error {
	found, err := etcd.Get(ctx, key)
	if err != nil {
		return err
	}
	if len(found.Kvs) == 0 {
		return fmt.Errorf("the cluster's etcd has no key %s", key)
	}
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(found.Kvs[0].Value); err != nil {
		return err
	}
	object.SetCreationTimestamp(created)
	data, err := object.MarshalJSON()
	if err == nil {
		_, err = etcd.Put(ctx, key, string(data))
	}
	return err
}
