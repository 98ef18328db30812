package validation

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file reads a command only as far as a warning needs. When in doubt, it finds nothing to warn of.

// torchrunCall is what the flags of one call of torchrun say.
type torchrunCall struct {
	// mayHaveNodeCount is also set if a variable hides some of the flags.
	mayHaveNodeCount bool
	standalone       bool
}

var (
	// shellToken matches a comment, an operator that ends a command, or a word with its quotes and substitutions.
	shellToken = regexp.MustCompile(`#.*|[;&|()\n]|(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|\$\([^)]*\)+|[^\s;&|()"'\\])+`)
	// scriptFlag matches a shell's -c, also with other options, as in -ec.
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	// prefixWord matches what can come before a command's name: a keyword, a wrapper, its options, or an assignment.
	prefixWord = regexp.MustCompile(
		`^(\{|if|then|else|do|exec|time|(\S*/)?(env|nohup|timeout|stdbuf|numactl|taskset|tini))$|^(-|\d|\w+=)`)

	shells          = []string{"sh", "bash", "dash", "ash", "zsh"}
	torchrunModules = []string{"torch.distributed.run", "torch.distributed.launch"}
	// torchrunSwitches are its flags that take no value.
	torchrunSwitches = []string{
		"--standalone", "-m", "--module", "--no-python", "--run-path", "--use-env", "--virtual-local-rank",
	}
)

// findTorchrunCalls looks in a container's command and arguments, and in a script that they give to a shell.
func findTorchrunCalls(container *corev1.Container) []torchrunCall {
	words := slices.Concat(container.Command, container.Args)
	if !anyContains(words, "torch") {
		return nil
	}
	if script, ok := scriptOf(words); ok {
		return callsInScript(script)
	}
	return callsInCommand(words)
}

func anyContains(words []string, text string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, text) })
}

// scriptOf returns the script of a command such as `bash -c SCRIPT`.
func scriptOf(words []string) (script string, ok bool) {
	words = withoutPrefix(words)
	flag := slices.IndexFunc(words, scriptFlag.MatchString)
	if flag < 1 || !slices.Contains(shells, path.Base(words[0])) {
		return "", false
	}
	for _, word := range words[flag:] {
		if !strings.HasPrefix(word, "-") {
			return word, true
		}
	}
	return "", false
}

func withoutPrefix(words []string) []string {
	for len(words) > 0 && prefixWord.MatchString(words[0]) {
		words = words[1:]
	}
	return words
}

func callsInScript(script string) (calls []torchrunCall) {
	var words []string
	for _, token := range shellToken.FindAllString(strings.ReplaceAll(script, "\\\n", " ")+"\n", -1) {
		if strings.ContainsAny(token[:1], "#;&|()\n") {
			calls = append(calls, callsInCommand(words)...)
			words = nil
		} else {
			words = append(words, strings.Trim(token, `"'`))
		}
	}
	return calls
}

// callsInCommand returns one call or none.
func callsInCommand(words []string) []torchrunCall {
	words = withoutPrefix(words)
	if len(words) == 0 {
		return nil
	}
	name := path.Base(words[0])
	rest := withoutPrefix(words[1:])
	switch {
	case name == "torchrun":
		return []torchrunCall{readTorchrunFlags(words[1:])}
	case strings.HasPrefix(name, "python") && len(rest) > 0 && slices.Contains(torchrunModules, rest[0]):
		return []torchrunCall{readTorchrunFlags(rest[1:])}
	}
	return nil
}

// readTorchrunFlags stops at the training script, because the flags after it are the script's.
func readTorchrunFlags(words []string) (call torchrunCall) {
	for i := 0; i < len(words); i++ {
		flag, _, hasValue := strings.Cut(strings.ReplaceAll(words[i], "_", "-"), "=")
		switch {
		case !strings.HasPrefix(flag, "-"):
			call.mayHaveNodeCount = call.mayHaveNodeCount || strings.IndexAny(flag, "$`") == 0
			return call
		case strings.HasPrefix(flag, "--nn"): // argparse accepts abbreviations.
			call.mayHaveNodeCount = true
		case flag == "--standalone":
			call.standalone = true
		}
		if !hasValue && !slices.Contains(torchrunSwitches, flag) {
			i++
		}
	}
	call.mayHaveNodeCount = true // It trains nothing, as with --help.
	return call
}
