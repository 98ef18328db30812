// Package state reads and writes the ConfigMap in which the cluster records the state of the store. It is not for
// use outside this module.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// RecordName is the ConfigMap, in the server's namespace, that holds the Record.
const RecordName = "ascendjob-store"

// Record is what the cluster knows of the server's store. It outlives the store, so that the server
// can tell when it is given the wrong one. The zero value means that the cluster has no record.
type Record struct {
	// ID and Sequence are those of the store's identity at the last checkpoint.
	ID       string
	Sequence uint64
	// Storage is the back end of that store. It is empty if an earlier release has written the record.
	Storage store.Kind
	// Edits is nil until the first checkpoint.
	Edits *EditLog
	// Unavailable says why the server answers 503, and what to do.
	Unavailable string
	Migration   Migration
	// Imported identifies the jobs that a migration is copying.
	Imported  string
	Move      Move
	FormerIDs FormerIDs
	Shortage  Shortage
}

// Shortage says what lacks space, and what to do. It is empty while there is space.
type Shortage struct {
	Store, Snapshots string
}

// Migration is how far a move from the CRD, back to it, or to another back end has come. It is empty if there is none.
type Migration string

const (
	// Importing asks the server to copy the CRD's jobs.
	Importing Migration = "importing"
	// Switching means that the server has copied the jobs. It serves them, but leaves their pods alone.
	Switching Migration = "switching"
	// Reverting stops the server, and Reverted means that the jobs are the CRD's again.
	Reverting Migration = "reverting"
	Reverted  Migration = "reverted"
	// Exporting stops the server, and asks it to export its jobs. Exported asks a server on the new back end to
	// import them.
	Exporting Migration = "exporting"
	Exported  Migration = "exported"
)

// ReadRecord returns the zero Record if there is none.
func ReadRecord(ctx context.Context, configMaps coreclient.ConfigMapInterface) (Record, error) {
	configMap, err := configMaps.Get(ctx, RecordName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Record{}, nil
	} else if err != nil {
		return Record{}, err
	}
	return ParseRecord(configMap)
}

// ParseRecord reads the Record's ConfigMap.
func ParseRecord(configMap *corev1.ConfigMap) (record Record, err error) {
	data := configMap.Data
	record = Record{
		ID:          data["id"],
		Storage:     store.Kind(data["storage"]),
		Unavailable: data["refusal"],
		Migration:   Migration(data["migration"]),
		Imported:    data["imported"],
		FormerIDs:   FormerIDs(data["former"]),
		Shortage:    Shortage{Store: data["full"], Snapshots: data["snapshots"]},
	}
	if record.ID != "" {
		record.Sequence, err = strconv.ParseUint(data["mark"], 10, 64)
		if err != nil {
			return record, fmt.Errorf("the ConfigMap %s has the mark %.64q, which is not a number",
				RecordName, data["mark"])
		}
	}
	if json.Unmarshal([]byte(data["edits"]), &record.Edits) != nil {
		record.Edits = nil // Without a log, every job counts as edited.
	}
	if json.Unmarshal([]byte(data["move"]), &record.Move) != nil {
		record.Move = Move{} // No server acts on this, and the command starts the move again.
	}
	return record, nil
}

func (r Record) data() map[string]string {
	data := map[string]string{
		"id":        r.ID,
		"storage":   string(r.Storage),
		"refusal":   r.Unavailable,
		"migration": string(r.Migration),
		"imported":  r.Imported,
		"former":    string(r.FormerIDs),
		"full":      r.Shortage.Store,
		"snapshots": r.Shortage.Snapshots,
	}
	if r.ID != "" {
		data["mark"] = strconv.FormatUint(r.Sequence, 10)
	}
	if r.Edits != nil {
		encoded, _ := json.Marshal(r.Edits) // It has only strings and numbers.
		data["edits"] = string(encoded)
	}
	if r.Move != (Move{}) {
		encoded, _ := json.Marshal(r.Move)
		data["move"] = string(encoded)
	}
	maps.DeleteFunc(data, func(_, value string) bool { return value == "" })
	return data
}

// UpdateRecord reads, changes and writes the Record. After a conflict, it calls update again.
func UpdateRecord(ctx context.Context, configMaps coreclient.ConfigMapInterface, update func(*Record) error) error {
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, isRace, func() error {
		configMap, err := configMaps.Get(ctx, RecordName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: RecordName}}
		} else if err != nil {
			return err
		}
		record, err := ParseRecord(configMap)
		if err != nil {
			return err
		}
		before := record
		if err := update(&record); err != nil || record == before {
			return err
		}
		configMap.Data = record.data()
		if configMap.UID == "" {
			_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		}
		return err
	})
}
