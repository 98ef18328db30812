// Package version tells which build of the project is running. It is not for use outside this module.
package version

import (
	"fmt"
	"runtime/debug"
)

const unknown = "unknown"

// release is set by the linker in `make release`.
var release string

// String returns what --version prints. A released binary prints its release. Any other build uses the information
// that Go records, and needs no linker flags. After `go install` that is the module's version. A build in a clone also
// names the commit.
func String() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return unknown
	}
	return describe(info)
}

func describe(info *debug.BuildInfo) string {
	version := info.Main.Version
	if version == "" || version == "(devel)" {
		version = unknown
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	revision := settings["vcs.revision"]
	switch {
	case revision == "":
		return version
	case settings["vcs.modified"] == "true":
		return fmt.Sprintf("%s (commit %.12s, modified)", version, revision)
	default:
		return fmt.Sprintf("%s (commit %.12s)", version, revision)
	}
}
