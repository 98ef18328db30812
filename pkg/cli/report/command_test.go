package report

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

// site is a server that has the job j, and whose lists are all empty.
type site struct {
	kubeconfig string
	requests   atomic.Int32
}

// newSite refuses to list the resources that are forbidden.
func newSite(t *testing.T, forbidden string) *site {
	s := &site{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		var answer any = struct{}{}
		switch filepath.Base(r.URL.Path) {
		case "j":
			answer = inventorytest.Job("default", "j", v1.JobSucceeded, 1, 8)
		case "missing":
			w.WriteHeader(http.StatusNotFound)
		case forbidden:
			w.WriteHeader(http.StatusForbidden)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	t.Cleanup(server.Close)
	const config = `{current-context: site-a, clusters: [{name: c, cluster: {server: %q}}],
contexts: [{name: site-a, context: {cluster: c}}, {name: site-b, context: {cluster: c}}]}`
	require.NoError(t, os.WriteFile(s.kubeconfig, fmt.Appendf(nil, config, server.URL), 0o600))
	t.Chdir(t.TempDir())
	return s
}

func (s *site) report(t *testing.T, line string) (string, error) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	factory := client.NewFactory(streams)
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	factory.AddFlags(root)
	root.AddCommand(NewCommand(factory))
	root.SetArgs(append([]string{"report", "--kubeconfig", s.kubeconfig}, strings.Fields(line)...))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func files(t *testing.T) []string {
	names, err := filepath.Glob("*")
	require.NoError(t, err)
	return names
}

func content(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestBadArgumentsAreErrorsBeforeAnyRequest(t *testing.T) {
	s := newSite(t, "")
	require.NoError(t, os.WriteFile("plain", nil, 0o600))
	for line, want := range map[string]string{
		"":                                   "say where the page goes",
		"a b --file r.html":                  "one job",
		"j -A --file r.html":                 "leave out the job's name",
		"j -l a=b --file r.html":             "leave out the job's name",
		"-l a=(b --file r.html":              "is not a label selector",
		"--file - -o json":                   "both write to the standard output",
		"--file .":                           "cannot write the report to .: it is a directory",
		"--file nowhere/r.html":              "the directory nowhere: no such file or directory",
		"--file nowhere/":                    "the directory nowhere: no such file or directory",
		"--file plain/r.html":                "not a directory",
		"--file " + strings.Repeat("x", 300): "file name too long",
	} {
		_, err := s.report(t, line)
		assert.ErrorContains(t, err, want, line)
	}
	assert.Zero(t, s.requests.Load())
	assert.Equal(t, []string{"plain"}, files(t))
}

func TestOnlyAWholeReportReplacesAFile(t *testing.T) {
	s := newSite(t, "")
	require.NoError(t, os.WriteFile("r.html", []byte("old"), 0o600))
	require.NoError(t, os.Symlink("r.html", "link.html"))
	_, err := s.report(t, "missing --file r.html")
	require.Error(t, err)
	assert.Equal(t, "old", content(t, "r.html"))

	out, err := s.report(t, "acjob/j --file link.html")
	require.NoError(t, err)
	assert.Empty(t, out)
	assert.Contains(t, content(t, "r.html"), "<h1>j</h1>")
	assert.Equal(t, []string{"link.html", "r.html"}, files(t))
	info, err := os.Stat("r.html")
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestTheStandardOutputGetsThePageOrTheData(t *testing.T) {
	s := newSite(t, "")
	for _, job := range []string{"", "j"} {
		page, err := s.report(t, job+" --file - --context site-b")
		require.NoError(t, err)
		assert.Regexp(t, `(?s)^<!DOCTYPE html>.*site-b.*</html>\s*$`, page)

		data, err := s.report(t, job+" -o json")
		require.NoError(t, err)
		var got Origin
		require.NoError(t, json.Unmarshal([]byte(data), &got))
		assert.Equal(t, "site-a", got.Context)
		assert.False(t, got.Time.IsZero())
	}
	assert.Empty(t, files(t))
}

func TestAnIncompleteReportIsWrittenAndSaysSo(t *testing.T) {
	s := newSite(t, "pods")
	for _, job := range []string{"", "j"} {
		_, err := s.report(t, job+" --file r.html")
		require.ErrorIs(t, err, exit.ErrUndecided)
		assert.Regexp(t, `(?s)This report is incomplete.*<li>[^<]*pods`, content(t, "r.html"))
	}
}
