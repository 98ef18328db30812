package tablefile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"
)

// The agent asks for GET Path, with its pod's token as a bearer token. The answer is one of:
//
//	200  the completed table, with its ETag
//	202  a line of text that says what the table waits for
//	304  the table is still the one named in If-None-Match
//	403  the pod does not belong to a table, or no longer does
//
// While the table is the one named in If-None-Match, complete or not, the answer is held back for
// up to the seconds in ParamWait. Pods keep their agent for weeks, so none of this can change.
const (
	Path = "/v1/table"
	// ParamTable, if given, is NAMESPACE/NAME of the table that the agent expects to be its pod's.
	ParamTable = "table"
	ParamWait  = "wait"
	MaxWait    = 30 * time.Second

	// Audience is the audience of the pod's token, so the token cannot be used for anything else.
	Audience = "ranktable.mindxdl.gitee.com"
	// ServerName is the name in the server's certificate, whatever its address.
	ServerName = Audience
)

// The agent's environment variables and default paths.
const (
	// EnvServers holds HOST:PORT, or several with commas, to be tried in turn.
	EnvServers = "RANKTABLE_SERVERS"
	// EnvCA holds the PEM certificate of the server's CA, in base64.
	EnvCA = "RANKTABLE_CA"

	// BinaryName is the name of the copy that --install writes.
	BinaryName = "ranktable-agent"

	DefaultDir       = "/ranktable"
	DefaultTokenFile = "/var/run/secrets/ranktable/token"
)

// Initializing is the whole of hccl.json until the table is complete. It has no lists, because
// the parser of format 2.0 ignores the status and would use them.
const Initializing = `{"status":"initializing"}`

// ETag identifies the bytes of a table.
func ETag(table []byte) string {
	digest := sha256.New()
	digest.Write(table)
	return etagOf(digest)
}

func etagOf(digest hash.Hash) string { return fmt.Sprintf(`"%.16x"`, digest.Sum(nil)) }

// Verifying returns a reader that fails at its end unless what it read has the ETag.
func Verifying(table io.Reader, etag string) io.Reader { return &verifier{table, sha256.New(), etag} }

type verifier struct {
	table  io.Reader
	digest hash.Hash
	etag   string
}

func (v *verifier) Read(buffer []byte) (int, error) {
	n, err := v.table.Read(buffer)
	v.digest.Write(buffer[:n])
	if errors.Is(err, io.EOF) && etagOf(v.digest) != v.etag {
		return n, errors.New("the table arrived damaged")
	}
	return n, err
}
