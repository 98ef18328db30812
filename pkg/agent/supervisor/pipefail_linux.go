package supervisor

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// shellProbeTimeout limits the test of whether sh knows pipefail.
const shellProbeTimeout = 5 * time.Second

// withPipefail returns a command and an environment in which bash has the option pipefail.
//
// The variable SHELLOPTS could do that too. But bash then exports all of its options, so `set -eu` in one script would
// apply to every script that it runs. The file that BASH_ENV names has no such effect. SHELLOPTS is used only if that
// file cannot be written.
func withPipefail(args, env []string, dir string) (newArgs, newEnv []string) {
	script := "set -o pipefail\n"
	if own := os.Getenv("BASH_ENV"); own != "" {
		// bash expands that variable as if it were in double quotes.
		quoted := `"` + strings.ReplaceAll(own, `"`, `\"`) + `"`
		script = "if [ -e " + quoted + " ]; then . " + quoted + "; fi\n" + script
	}
	file := filepath.Join(dir, "pipefail.bash")
	if dir != "" && os.WriteFile(file, []byte(script), 0o644) == nil {
		env = withVariable(env, "BASH_ENV", file)
	} else {
		env = withVariable(env, "SHELLOPTS", strings.TrimPrefix(os.Getenv("SHELLOPTS")+":pipefail", ":"))
	}
	// Under the name sh, bash does not read BASH_ENV.
	if i := usersCommand(args); i < len(args) && filepath.Base(args[i]) == "sh" && knowsPipefail(args[i]) {
		args = slices.Concat(args[:i+1], []string{"-o", "pipefail"}, args[i+1:])
	}
	return args, env
}

// usersCommand returns where the user's own words begin. With Ray, this binary and its flags come before them.
func usersCommand(args []string) int {
	if args[0] != os.Args[0] {
		return 0
	}
	return slices.Index(args, "--") + 1
}

func knowsPipefail(shell string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), shellProbeTimeout)
	defer cancel()
	return exec.CommandContext(ctx, shell, "-o", "pipefail", "-c", ":").Run() == nil
}
