package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

const (
	finalizer = names.EnvelopeGroup + "/keep-job"
	// annotationKey has NAMESPACE/NAME, if the envelope's name is a hash of that.
	annotationKey = names.EnvelopeGroup + "/key"
	// annotationTombstone marks an envelope whose job is deleted.
	annotationTombstone = names.EnvelopeGroup + "/tombstone"
	// Velero would otherwise restore each job twice.
	labelNoBackup = "velero.io/exclude-from-backup"

	// maxContentBytes is far more than any job takes.
	maxContentBytes = 16 << 20
)

type envelope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Data  string `json:"data,omitempty"`
	Epoch string `json:"epoch,omitempty"`
}

type envelopeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []envelope `json:"items"`
}

func (e *envelope) DeepCopyObject() runtime.Object {
	copied := *e
	e.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *envelopeList) DeepCopyObject() runtime.Object {
	copied := &envelopeList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
	for i := range l.Items {
		l.Items[i].DeepCopyInto(&copied.Items[i].ObjectMeta)
	}
	return copied
}

func newEnvelope(name, data string) *envelope {
	labels := map[string]string{labelNoBackup: "true"}
	meta := metav1.ObjectMeta{Name: name, Labels: labels, Finalizers: []string{finalizer}}
	return &envelope{ObjectMeta: meta, Data: data}
}

func newJobEnvelope(key, data string) *envelope {
	job := newEnvelope(nameOf(key), data)
	if !strings.Contains(job.Name, ".") {
		job.Annotations = map[string]string{annotationKey: key}
	}
	return job
}

// nameOf returns NAMESPACE.NAME, or a hash if that is not a valid name. No other envelope has a dot in its name.
func nameOf(key string) string {
	namespace, job, _ := strings.Cut(key, "/")
	name := namespace + "." + job
	if strings.Contains(namespace, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(key)))
	}
	return name
}

// key returns NAMESPACE/NAME of the job. It is empty if the envelope is not for a job.
func (e *envelope) key() string {
	if namespace, name, found := strings.Cut(e.Name, "."); found {
		return namespace + "/" + name
	}
	if key := e.Annotations[annotationKey]; nameOf(key) == e.Name {
		return key
	}
	return ""
}

func (e *envelope) isTombstone() bool { return e.Annotations[annotationTombstone] != "" }
func (e *envelope) holdsJob() bool    { return e.key() != "" && !e.isTombstone() }
func (e *envelope) revision() int64   { return revisionOf(e.ResourceVersion) }

// revisionOf relies on kube-apiserver's versions being etcd's revisions.
func revisionOf(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64)
	return revision
}

func versionOf(revision int64) string { return strconv.FormatInt(revision, 10) }

func pack(content []byte) string {
	var compressed bytes.Buffer
	// A writer of any other level allocates about a megabyte. Writes to a buffer do not fail.
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.StatelessCompression)
	_, _ = writer.Write(content)
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(compressed.Bytes())
}

// content never fails, because one damaged envelope must neither break a list nor hide its job. It returns what is
// intact, and then the error. That is not JSON, so the job is served as unreadable, with its UID if that has survived.
func (e *envelope) content() []byte {
	var content []byte
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(e.Data)))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, maxContentBytes))
	}
	if err != nil {
		return stored.Damaged(content, err)
	}
	return content
}
