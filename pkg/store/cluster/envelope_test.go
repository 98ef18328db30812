package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// Stored envelopes are found by these names, so they must never change.
func TestNamesAreStable(t *testing.T) {
	assert.Equal(t, "team.job.v2", nameOf("team/job.v2"))
	assert.Equal(t, "sha256-823a017533585076adfd83aadc5d6c3c954210e48402375f89f055111b7f3c29", nameOf("team/Job"))
}

func TestEveryKeyHasItsOwnValidName(t *testing.T) {
	longest := "n/" + strings.Repeat("a", validation.DNS1123SubdomainMaxLength-2)
	assert.Equal(t, "n."+longest[2:], nameOf(longest))
	keys := []string{
		"a/b.c", "a.b/c", "a/b/c", "a/B", "a/b", "a/", "/a", "a/训练", longest, longest + "a", names.Anchor,
	}
	taken := map[string]bool{names.Anchor: true, barrierName: true, spareName: true}
	for _, key := range keys {
		job := newJobEnvelope(key, "")
		assert.Empty(t, validation.IsDNS1123Subdomain(job.Name), key)
		assert.Equal(t, key, job.key())
		assert.False(t, taken[job.Name], key)
		taken[job.Name] = true
	}
}

func TestOtherEnvelopesHoldNoJob(t *testing.T) {
	misnamed := newJobEnvelope("a/B", "")
	misnamed.Annotations[annotationKey] = "a/C"
	for _, other := range []*envelope{
		newEnvelope(names.Anchor, ""), newEnvelope(barrierName, ""), newEnvelope(spareName, ""), {}, misnamed,
		buried(newJobEnvelope("a/b", "")),
	} {
		assert.False(t, other.holdsJob(), other.Name)
	}
	assert.True(t, terminating(newJobEnvelope("a/b", "")).holdsJob())
}

func TestContentIsKeptUnchanged(t *testing.T) {
	random := make([]byte, 1<<20)
	_, _ = rand.Read(random)
	for _, content := range [][]byte{{}, []byte("{}"), []byte("\x00\xff"), random} {
		assert.True(t, bytes.Equal(content, newEnvelope("a.b", pack(content)).content()), "%d bytes", len(content))
	}
}

func TestDamagedContentIsNeverTakenForAJob(t *testing.T) {
	const job = `{"metadata":{"uid":"the-uid"}}`
	packed := pack([]byte(job))
	wrongChecksum := []byte(packed)
	wrongChecksum[len(packed)-9] ^= 'a' ^ 'b'
	for name, c := range map[string]struct{ data, intact string }{
		"empty":          {"", ""},
		"not base64":     {"!?", ""},
		"not gzip":       {"e30=", ""},
		"cut short":      {packed[:len(packed)-8], job},
		"wrong checksum": {string(wrongChecksum), job},
	} {
		damaged := newEnvelope("a.b", c.data)
		assert.False(t, json.Valid(damaged.content()), name)
		assert.Contains(t, string(damaged.content()), c.intact+"\n(damaged envelope: ", name)
		assert.Zero(t, identityIn(damaged), name)
	}
}

func TestContentIsLimited(t *testing.T) {
	assert.Len(t, newEnvelope("a.b", pack(make([]byte, 2*maxContentBytes))).content(), maxContentBytes)
}
