//go:build resilience

package resilience

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// rawStore reaches the stored jobs of one namespace without the server.
type rawStore interface {
	// flags tell the server's commands where the store is.
	flags() []string
	damages() []Damage
	record(t *testing.T, job string) string
	// damage applies to the job of the same name, and returns its new record.
	damage(t *testing.T, damage Damage) string
}

// startWithRawStore uses an external etcd, except in the run on cluster storage.
func startWithRawStore(t *testing.T) (*harness.Namespace, rawStore) {
	if harness.Storage != "" {
		ns := harness.Start(t, "--simulate", "none").NewNamespace(t)
		return ns, rawEnvelopes{ns}
	}
	external := harness.StartEtcd(t, 1)
	ns := harness.Start(t, append(harness.ServerArgs(external.Flags...), "--simulate", "none")...).NewNamespace(t)
	return ns, rawEtcd{etcd: external, prefix: etcd.DefaultPrefix + "/" + v1.GroupName + "/ascendjobs/" + ns.Name + "/"}
}

type rawEtcd struct {
	etcd   *harness.Etcd
	prefix string
}

func (r rawEtcd) flags() []string { return r.etcd.Flags }
func (rawEtcd) damages() []Damage { return Damages }

func (r rawEtcd) record(t *testing.T, job string) string {
	answer, err := r.etcd.Get(t.Context(), r.prefix+job)
	require.NoError(t, err)
	require.Len(t, answer.Kvs, 1, job)
	return string(answer.Kvs[0].Value)
}

func (r rawEtcd) damage(t *testing.T, damage Damage) string {
	record := damage.Apply(r.record(t, damage.Name))
	_, err := r.etcd.Put(t.Context(), r.prefix+damage.Name, record)
	require.NoError(t, err)
	return record
}

// envelopeDamages apply to the data of an envelope, and not to the JSON inside.
var envelopeDamages = []Damage{
	{Name: "not-base64", Apply: func(data string) string { return "!" + data }, Cause: "illegal base64 data"},
	{Name: "not-gzip", Apply: func(data string) string { return "AAAA" + data }, Cause: "gzip: invalid header"},
	{Name: "cut-gzip", Apply: func(data string) string { return data[:len(data)/8*4] }, Cause: "unexpected EOF"},
}

func isEnvelopeDamage(name string) bool {
	return slices.ContainsFunc(envelopeDamages, func(damage Damage) bool { return damage.Name == name })
}

type rawEnvelopes struct{ ns *harness.Namespace }

func (rawEnvelopes) flags() []string   { return nil }
func (rawEnvelopes) damages() []Damage { return slices.Concat(Damages, envelopeDamages) }

func (r rawEnvelopes) data(t *testing.T, job string) string {
	envelope, err := r.ns.EnvelopeClient().Get(t.Context(), r.ns.Name+"."+job, metav1.GetOptions{})
	require.NoError(t, err)
	return envelope.Object["data"].(string)
}

// record returns the envelope's data as it is, if that cannot be unpacked.
func (r rawEnvelopes) record(t *testing.T, job string) string {
	data := r.data(t, job)
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	if err != nil {
		return data
	}
	record, err := io.ReadAll(reader)
	if err != nil {
		return data
	}
	return string(record)
}

func (r rawEnvelopes) damage(t *testing.T, damage Damage) string {
	var record, data string
	if isEnvelopeDamage(damage.Name) {
		record = damage.Apply(r.data(t, damage.Name))
		data = record
	} else {
		record = damage.Apply(r.record(t, damage.Name))
		data = pack(t, record)
	}
	_, err := r.ns.EnvelopeClient().Patch(t.Context(), r.ns.Name+"."+damage.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"data":%q}`, data), metav1.PatchOptions{})
	require.NoError(t, err)
	return record
}

func pack(t *testing.T, record string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := io.WriteString(writer, record)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return base64.StdEncoding.EncodeToString(compressed.Bytes())
}
