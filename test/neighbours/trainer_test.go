package neighbours

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// trainer plays the training process, which talks to ClusterD's service Recover. It needs only a few fields of a
// few messages, so it encodes them itself.
type trainer struct {
	t          *testing.T
	ctx        context.Context
	connection *grpc.ClientConn
	jobID      string
	signals    grpc.ClientStream
}

// rawCodec sends and receives messages that are encoded already.
type rawCodec struct{}

func (rawCodec) Name() string                        { return "proto" }
func (rawCodec) Marshal(message any) ([]byte, error) { return message.([]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = bytes.Clone(data)
	return nil
}

// field encodes a field that is a string or a message.
func field(number protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func registerTrainer(t *testing.T, jobID string) *trainer {
	connection, err := grpc.NewClient(clusterDAddress,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, connection.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Timeout)
	t.Cleanup(cancel)

	tr := &trainer{t: t, ctx: ctx, connection: connection, jobID: jobID}
	tr.call("Init")
	tr.call("Register")
	tr.signals, err = connection.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true},
		"/Recover/SubscribeProcessManageSignal")
	require.NoError(t, err)
	require.NoError(t, tr.signals.SendMsg(field(1, jobID)))
	require.NoError(t, tr.signals.CloseSend())
	tr.awaitAction("keep-alive") // The first one shows that ClusterD has the subscription.
	return tr
}

// call sends the job's ID, which is the first field of every request, and more fields. The answer must be a success.
func (tr *trainer) call(method string, fields ...[]byte) {
	tr.t.Helper()
	var status []byte
	request := append(field(1, tr.jobID), bytes.Join(fields, nil)...)
	require.NoError(tr.t, tr.connection.Invoke(tr.ctx, "/Recover/"+method, request, &status))
	// The code is the first field, and is left out if it is 0.
	number, _, _ := protowire.ConsumeTag(status)
	require.NotEqual(tr.t, protowire.Number(1), number, "%s failed: %q", method, status)
}

// awaitAction reads signals until one has that type or action.
func (tr *trainer) awaitAction(action string) {
	tr.t.Helper()
	const typeField, actionsField = 3, 4
	for {
		var signal []byte
		require.NoError(tr.t, tr.signals.RecvMsg(&signal), "waiting for ClusterD's signal %q", action)
		if bytes.Contains(signal, field(typeField, action)) || bytes.Contains(signal, field(actionsField, action)) {
			return
		}
		require.NotContains(tr.t, string(signal), "stop switch", "ClusterD has given the switch up")
	}
}

func (tr *trainer) reportPaused() { tr.call("ReportRecoverStrategy", field(3, "migration")) }

func (tr *trainer) reportResumed() {
	tr.call("ReportRecoverStatus", field(2, ""), field(3, "migration"))
}
