package endpoint

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

func TestOnlyTheVariablesThatWereUsedAreUnset(t *testing.T) {
	t.Setenv(tablefile.EnvServers, "the user's")
	t.Setenv(tablefile.EnvCA, "ours")
	var options Options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	options.AddFlags(flags)
	require.NoError(t, flags.Parse([]string{"--servers=a:1", "--token-file=t"}))
	UnsetUsedVariables(flags)

	assert.Equal(t, Options{Servers: "a:1", CA: "ours", TokenFile: "t"}, options)
	assert.Equal(t, "the user's", os.Getenv(tablefile.EnvServers))
	assert.NotContains(t, os.Environ(), tablefile.EnvCA+"=ours")
}
