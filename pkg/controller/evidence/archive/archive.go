// Package archive is the format of the ConfigMap that keeps the evidence of a job's attempts. The controller writes it,
// and `kubectl acjob` reads it. It is not for use outside this module.
//
// Attempt N has up to three keys: N.json describes it, N.log.gz is the end of a log, and N.ranks.gz says where each
// rank ran.
package archive

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// The limits of one job's evidence.
const (
	MaxLogLines = 200
	MaxLogBytes = 64 << 10
	// MaxAttempts equals the number of records in a job's status.
	MaxAttempts = 10
	MaxBytes    = 512 << 10
	// overheadBytes is counted for the metadata of a ConfigMap, so that many small ones are limited too.
	overheadBytes = 2 << 10
)

const (
	// Label is on every archive. Its value is the name of the job.
	Label = v1.GroupName + "/evidence-of"
	// ReasonNotKept is the reason of the events that say why evidence is missing.
	ReasonNotKept = "EvidenceNotKept"

	entrySuffix = ".json"
	logSuffix   = ".log.gz"
	ranksSuffix = ".ranks.gz"
)

// Entry is the evidence of one attempt.
type Entry struct {
	Attempt int32 `json:"attempt"`
	// EndTime tells two attempts with one number apart. That happens after a restore, for example.
	EndTime metav1.Time `json:"endTime"`
	// Pod and Container are those whose log was asked for.
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	// LogProblem says why the log is missing or incomplete, and RanksProblem why the ranks are missing.
	LogProblem   string `json:"logProblem,omitempty"`
	RanksProblem string `json:"ranksProblem,omitempty"`

	// Log and Ranks are compressed.
	Log   []byte `json:"-"`
	Ranks []byte `json:"-"`
}

// Archive has the entries of a job, oldest first.
type Archive []Entry

// Name returns the name of a job's ConfigMap. It has the UID, so a later job with the same name gets its own.
func Name(job *v1.AscendJob) string { return job.Name + "-evidence-" + string(job.UID) }

// IsKeptFor reports whether attempts that end in this way get evidence. A suspension and a resize are no failures.
func IsKeptFor(cause v1.CauseType) bool {
	return cause != v1.CauseSuspended && cause != v1.CauseResized && cause != v1.CauseEvicted
}

// Read returns the entries in a job's ConfigMap. It leaves out those that cannot be parsed.
func Read(job *v1.AscendJob, configMap *corev1.ConfigMap) (Archive, error) {
	if !metav1.IsControlledBy(configMap, job) || configMap.Labels[Label] != job.Name {
		return nil, fmt.Errorf("the ConfigMap %s does not belong to the job, so it is not used", configMap.Name)
	}
	var entries Archive
	for key, text := range configMap.Data {
		var entry Entry
		number := strings.TrimSuffix(key, entrySuffix)
		if json.Unmarshal([]byte(text), &entry) == nil && key == entry.key(entrySuffix) {
			entry.Log = configMap.BinaryData[number+logSuffix]
			entry.Ranks = configMap.BinaryData[number+ranksSuffix]
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(a.EndTime.Compare(b.EndTime.Time), cmp.Compare(a.Attempt, b.Attempt))
	})
	return entries, nil
}

// Find returns the entry of an attempt, or nil.
func (a Archive) Find(attempt int32) *Entry {
	if i := slices.IndexFunc(a, func(entry Entry) bool { return entry.Attempt == attempt }); i >= 0 {
		return &a[i]
	}
	return nil
}

// With returns the archive with a new last entry, within a size. To make room, it first removes large lists of ranks,
// because one of them takes the space of many logs. Then it removes the oldest entries. It returns nil if not even the
// new entry's log fits.
func (a Archive) With(entry Entry, maxBytes int) Archive {
	next := slices.DeleteFunc(slices.Clone(a), func(old Entry) bool { return old.Attempt == entry.Attempt })
	next = append(next[max(len(next)-MaxAttempts+1, 0):], entry)
	for i := 0; i < len(next)-1 && next.Bytes() > maxBytes; i++ {
		if len(next[i].Ranks) > MaxLogBytes {
			next[i].dropRanks()
		}
	}
	for len(next) > 1 && next.Bytes() > maxBytes {
		next = next[1:]
	}
	if next.Bytes() > maxBytes && next[0].Ranks != nil {
		next[0].dropRanks()
	}
	if next.Bytes() > maxBytes {
		return nil
	}
	return next
}

// Bytes is about the space that the archive takes in etcd.
func (a Archive) Bytes() int {
	size := overheadBytes
	for _, entry := range a {
		size += len(entry.describe()) + len(entry.Log) + len(entry.Ranks)
	}
	return size
}

// ConfigMap returns the archive as an object that is deleted with the job.
func (a Archive) ConfigMap(job *v1.AscendJob) *corev1.ConfigMap {
	owner := metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob"))
	owner.BlockOwnerDeletion = ptr.To(false)
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       job.Namespace,
			Name:            Name(job),
			Labels:          map[string]string{Label: job.Name},
			Annotations:     map[string]string{names.AnnotationEvidenceBytes: strconv.Itoa(a.Bytes())},
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Data:       map[string]string{},
		BinaryData: map[string][]byte{},
	}
	for _, entry := range a {
		configMap.Data[entry.key(entrySuffix)] = entry.describe()
		if entry.Log != nil {
			configMap.BinaryData[entry.key(logSuffix)] = entry.Log
		}
		if entry.Ranks != nil {
			configMap.BinaryData[entry.key(ranksSuffix)] = entry.Ranks
		}
	}
	return configMap
}

func (e *Entry) key(suffix string) string { return strconv.Itoa(int(e.Attempt)) + suffix }

func (e *Entry) describe() string {
	text, _ := json.Marshal(e) // An Entry has only numbers, strings and a time.
	return string(text)
}

func (e *Entry) dropRanks() {
	e.Ranks = nil
	e.RanksProblem = "there was no room for the list of ranks"
}
