package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFillChoosesItsNodesOrSaysWhatItNeeds(t *testing.T) {
	used := []string{clusterDataDir}
	filled := []string{clusterDataDir, filledFile}
	for name, c := range map[string]struct {
		files, args []string
		nodes       int
		err         string
	}{
		"no fill":          {files: used, nodes: 16},
		"new":              {args: []string{"--fill"}, nodes: 64},
		"its own size":     {args: []string{"--fill", "--nodes=64"}, nodes: 64},
		"filled":           {files: filled, args: []string{"--fill"}, nodes: 64},
		"filled, no flag":  {files: filled, nodes: 64},
		"filled, resized":  {files: filled, args: []string{"--nodes=80"}, nodes: 80},
		"used":             {files: used, args: []string{"--fill"}, err: "needs a new sandbox"},
		"other size":       {args: []string{"--fill", "--nodes=8"}, err: "needs --nodes 64"},
		"other hardware":   {args: []string{"--fill", "--hardware=a3"}, err: "--hardware a5"},
		"other super pods": {args: []string{"--fill", "--super-pod-size=4"}, err: "--super-pod-size 16"},
		"no scheduler":     {args: []string{"--fill", "--simulate=nodes"}, err: "leave --simulate out"},
		"external etcd":    {args: []string{"--fill", "--server-arg=--etcd-servers=x"}, err: "external etcd"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, file := range c.files {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o600))
			}
			var options Options
			flags := pflag.NewFlagSet("sandbox", pflag.ContinueOnError)
			options.AddFlags(flags)
			require.NoError(t, flags.Parse(append(c.args, "--dir", dir)))
			if err := options.completeForDay(); c.err != "" {
				assert.ErrorContains(t, err, c.err)
			} else if assert.NoError(t, err) {
				assert.Equal(t, c.nodes, options.nodes)
			}
		})
	}
}
