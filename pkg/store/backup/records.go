package backup

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const rawKind = "UnreadableAscendJob"

// rawLine carries an unreadable record in a backup, byte for byte. If a restored store lacked the record, the
// garbage collector would delete the job's pods.
type rawLine struct {
	metav1.TypeMeta `json:",inline"`
	Key             string `json:"key"`
	Record          []byte `json:"record"`
}

// record is what the store holds under one key, and the job or placeholder that is served for it.
type record struct {
	data []byte
	job  *v1.AscendJob
}

func newRecord(key string, data []byte) record {
	job, _ := stored.Read(key, data)
	return record{data: data, job: job}
}

// line returns the record's line in a backup.
func (r record) line() (json.RawMessage, error) {
	if !stored.IsPlaceholder(r.job) {
		return r.data, nil
	}
	return json.Marshal(rawLine{TypeMeta: metav1.TypeMeta{Kind: rawKind}, Key: stored.Key(r.job), Record: r.data})
}

// parseLine also accepts an unreadable job that is not in a rawLine, as earlier releases wrote it.
func parseLine(line json.RawMessage) (record, error) {
	var raw rawLine
	if err := json.Unmarshal(line, &raw); err != nil {
		return record{}, err
	}
	if raw.Kind == rawKind {
		return newRecord(raw.Key, raw.Record), nil
	}
	if raw.GroupVersionKind() != v1.SchemeGroupVersion.WithKind("AscendJob") {
		return record{}, errors.New("it is not an AscendJob")
	}
	meta := stored.Metadata(line)
	if meta.UID == "" || !isKeySegment(meta.Namespace) || !isKeySegment(meta.Name) {
		_, cause := stored.Decode(line)
		return record{}, errors.Join(errors.New("it needs a UID, a namespace and a name"), cause)
	}
	return newRecord(meta.Namespace+"/"+meta.Name, line), nil
}

func isKeySegment(name string) bool { return name != "" && len(content.IsPathSegmentName(name)) == 0 }

func (b *Backup) records() ([]record, error) {
	records := make([]record, len(b.Jobs))
	keys := sets.New[string]()
	for i, line := range b.Jobs {
		record, err := parseLine(line)
		if err == nil && keys.Has(stored.Key(record.job)) {
			err = errors.New("it appears twice")
		}
		if err != nil {
			key := stored.Key(&v1.AscendJob{ObjectMeta: stored.Metadata(line)})
			return nil, fmt.Errorf("job %d of %d, %.320q, cannot be read: %w", i+1, len(b.Jobs), key, err)
		}
		records[i] = record
		keys.Insert(stored.Key(record.job))
	}
	return records, nil
}

// Entries returns the jobs as a store holds them.
func (b *Backup) Entries() ([]store.Entry, error) {
	records, err := b.records()
	entries := make([]store.Entry, len(records))
	for i, record := range records {
		entries[i] = store.Entry{Key: stored.Key(record.job), Data: record.data}
	}
	return entries, err
}

// DecodeLenient returns the jobs, with a placeholder for each that cannot be read.
func (b *Backup) DecodeLenient() ([]*v1.AscendJob, error) {
	records, err := b.records()
	return jobsOf(records), err
}

func jobsOf(records []record) (jobs []*v1.AscendJob) {
	for _, record := range records {
		jobs = append(jobs, record.job)
	}
	return jobs
}

// Decode returns the jobs. If some cannot be read, it fails and names them all.
func (b *Backup) Decode() ([]*v1.AscendJob, error) {
	jobs, err := b.DecodeLenient()
	for _, job := range jobs {
		if stored.IsPlaceholder(job) {
			err = errors.Join(err, fmt.Errorf("correct or delete the job %s", stored.Describe(job)))
		}
	}
	return jobs, err
}
