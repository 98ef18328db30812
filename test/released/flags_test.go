package released

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

var commands = []string{
	"ascendjob-apiserver",
	"ascendjob-apiserver accept-store",
	"ascendjob-apiserver backup",
	"ascendjob-apiserver migrate",
	"ascendjob-apiserver restore",
	"ascendjob-sandbox",
	"kubectl-acjob doctor",
	"kubectl-acjob logs",
	"kubectl-acjob ranktable",
	"kubectl-acjob ranktable check",
	"kubectl-acjob restart",
	"kubectl-acjob resume",
	"kubectl-acjob suspend",
	"kubectl-acjob wait",
	"kubectl-acjob why",
	"ranktable-agent",
}

var (
	// flagStart matches a flag in the help of pflag ("  -o, --output") and of the standard library ("  -dir").
	flagStart = regexp.MustCompile(`(?m)^(?:  (-\w), --|      --|  -)(\w[\w.-]*)`)
	// flagDefault matches a default that is a value. It does not match one that the help describes in words.
	flagDefault = regexp.MustCompile(`\(default (".*"|\[.*\]|-?\d\S*|true|[a-z]+)\)`)
)

// runBinary runs a command line of a binary in bin/, and returns all that it prints.
func runBinary(t *testing.T, line string) string {
	words := strings.Fields(line)
	command := exec.CommandContext(t.Context(), harness.Path("bin", words[0]), words[1:]...)
	command.Env = []string{"HOME=/home/user"} // Some defaults come from the environment.
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s: %s", line, output)
	return string(output)
}

func TestFlags(t *testing.T) {
	present := facts{}
	for _, command := range commands {
		help := runBinary(t, command+" --help")
		assert.Contains(t, strings.ReplaceAll(help, "kubectl acjob", "kubectl-acjob"), command)
		descriptions := flagStart.Split(help, -1)[1:]
		for i, match := range flagStart.FindAllStringSubmatch(help, -1) {
			shorthand := match[1]
			name := match[2]
			present.addf("%s", strings.TrimSpace(command+" --"+name+" "+flagDefault.FindString(descriptions[i])))
			if shorthand != "" {
				present.addf("%s %s is --%s", command, shorthand, name)
			}
		}
	}
	present.mustInclude(t, "flags.txt")
}

func TestEveryBinaryPrintsItsVersion(t *testing.T) {
	for _, binary := range []string{"ascendjob-apiserver", "ascendjob-sandbox", "kubectl-acjob", "ranktable-agent"} {
		// The version is unknown if Go found no .git directory, as in a source archive or a git worktree.
		name := strings.Replace(binary, "kubectl-", "kubectl ", 1)
		pattern := `^` + name + ` version (v\d\S+|unknown)( \(commit [0-9a-f]{12}(, modified)?\))?\n$`
		assert.Regexp(t, pattern, runBinary(t, binary+" --version"))
	}
}
