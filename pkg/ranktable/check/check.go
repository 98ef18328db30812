// Package check validates an hccl.json from any source, and reports each mistake with its position in the file. It is
// not for use outside this module.
package check

import (
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// MaxFileBytes is the most that HCCL reads.
const MaxFileBytes = 1 << 30

// Result is the outcome of validating a file.
type Result struct {
	// Valid is true if no finding is an error.
	Valid    bool               `json:"valid"`
	Format   hccl.Format        `json:"format,omitempty"`
	Ranks    int                `json:"ranks"`
	Findings []jsonfile.Finding `json:"findings"`
}

// File validates the content of an hccl.json, by the same rules that the server applies to its own tables. The file
// does not say which hardware it is for, so a rule that only some hardware enforces gives a warning.
func File(content []byte) Result {
	file := jsonfile.Parse(content)
	var result Result
	if root := file.Root.Object(); root != nil {
		result.Format, result.Ranks = checkRoot(root)
	}
	result.Findings = file.Findings()
	isError := func(f jsonfile.Finding) bool { return f.Severity == jsonfile.Error }
	result.Valid = !slices.ContainsFunc(result.Findings, isError)
	return result
}

// FormatGroupList is the layout from before tables had a version. The server never writes it.
const FormatGroupList hccl.Format = "group_list"

// heterogeneousVersion is a format that HCCL reads, for ranks on hosts as well as on NPUs.
const heterogeneousVersion = "1.1"

func checkRoot(root *jsonfile.Value) (format hccl.Format, ranks int) {
	switch format = formatOf(root); format {
	case hccl.Format10, hccl.Format12:
		ranks = checkFile10(root, format)
	case hccl.Format20:
		ranks = checkFile20(root)
	case FormatGroupList:
		ranks = checkGroupList(root)
	}
	return format, ranks
}

// formatOf returns "" if there is nothing to check. If the version is missing or invalid, it infers the format from the
// lists in the file, so that the rest can still be checked.
func formatOf(root *jsonfile.Value) hccl.Format {
	has := func(key string) bool { return root.Optional(key) != nil }
	switch {
	case has("group_list") && !has("version"):
		return FormatGroupList
	case has("server_list") || has("rank_list"):
	case has("group_list"):
		version := root.Optional("version")
		version.Errorf("a table with a group_list has no version; with one, HCCL expects another layout")
		return FormatGroupList
	case !has("version"):
		root.Errorf("there is no table here, neither a server_list nor a rank_list nor a group_list; "+
			"a file that only says %s has not been filled in yet", v1.RankTableInitializing)
		return ""
	}

	field := root.Required("version")
	switch version, ok := field.Text(); {
	case !ok:
	case slices.Contains(versions, hccl.Format(version)):
		return hccl.Format(version)
	case version == heterogeneousVersion && has("node_list"):
		field.Errorf("this is HCCL's format for heterogeneous clusters, which cannot be checked here")
		return ""
	default:
		field.Errorf("%.64q is none of the formats %q", version, versions)
	}
	switch {
	case has("rank_list"):
		return hccl.Format20
	case has("super_pod_list"):
		return hccl.Format12
	}
	return hccl.Format10
}

var versions = []hccl.Format{hccl.Format10, hccl.Format12, hccl.Format20}
