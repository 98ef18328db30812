package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	pythonDirectory = "clients/python"
	pythonPackage   = "ascendjob"
)

// platformTags say where pip may install a wheel. The Linux binaries are static, so they run with glibc and with musl.
// Go 1.26 needs macOS 12.
var platformTags = map[string][]string{
	"linux/amd64":   {"manylinux2014_x86_64", "manylinux_2_17_x86_64", "musllinux_1_1_x86_64"},
	"linux/arm64":   {"manylinux2014_aarch64", "manylinux_2_17_aarch64", "musllinux_1_1_aarch64"},
	"darwin/amd64":  {"macosx_12_0_x86_64"},
	"darwin/arm64":  {"macosx_12_0_arm64"},
	"windows/amd64": {"win_amd64"},
	"windows/arm64": {"win_arm64"},
}

// packageWheels returns the Python package as a wheel for each platform, with that platform's plugin inside.
func packageWheels(repository fs.FS, version string, binaries []binary, legal files) (files, error) {
	source, err := fs.Sub(repository, pythonDirectory)
	if err != nil {
		return nil, err
	}
	version = pythonVersion(version)
	metadata, err := wheelMetadata(source, version, legal)
	if err != nil {
		return nil, err
	}
	name := pythonPackage + "-" + version
	info := name + ".dist-info/"
	all := files{}
	for _, b := range binaries {
		if b.command() != plugin {
			continue
		}
		contents, err := read(source, pythonPackage, hasExtension(".py", ".typed"))
		if err != nil {
			return nil, err
		}
		contents[pythonPackage+"/_version.py"] = file{content: fmt.Appendf(nil, "__version__ = %q\n", version)}
		contents[path.Join(pythonPackage, "bin", b.name)] = file{content: b.content, executable: true}
		for name, f := range legal {
			contents[info+"licenses/"+name] = f
		}
		tags := platformTags[b.os+"/"+b.arch]
		contents[info+"METADATA"] = file{content: metadata}
		contents[info+"WHEEL"] = file{content: wheelFormat(tags)}
		contents[info+"RECORD"] = file{content: wheelRecord(contents, info+"RECORD")}
		wheel, err := zipArchive(contents)
		if err != nil {
			return nil, err
		}
		all[name+"-py3-none-"+strings.Join(tags, ".")+".whl"] = file{content: wheel}
	}
	return all, nil
}

// wheelMetadata has no License-Expression, because that would have to cover every module in the plugin.
func wheelMetadata(source fs.FS, version string, legal files) ([]byte, error) {
	var pyproject struct {
		Project struct {
			Description, Readme string
			RequiresPython      string `toml:"requires-python"`
			Classifiers         []string
		}
	}
	if _, err := toml.DecodeFS(source, "pyproject.toml", &pyproject); err != nil {
		return nil, err
	}
	project := pyproject.Project
	text := fmt.Appendf(nil, "Metadata-Version: 2.4\nName: %s\nVersion: %s\nSummary: %s\nRequires-Python: %s\n",
		pythonPackage, version, project.Description, project.RequiresPython)
	text = fmt.Appendf(text, "Project-URL: Homepage, %s\n", homepage)
	for _, classifier := range project.Classifiers {
		text = fmt.Appendf(text, "Classifier: %s\n", classifier)
	}
	for _, name := range legal.names() {
		text = fmt.Appendf(text, "License-File: %s\n", name)
	}
	readme, err := fs.ReadFile(source, project.Readme)
	return fmt.Appendf(text, "Description-Content-Type: text/markdown\n\n%s", readme), err
}

func wheelFormat(platforms []string) []byte {
	text := []byte("Wheel-Version: 1.0\nGenerator: " + server + "\nRoot-Is-Purelib: false\n")
	for _, platform := range platforms {
		text = fmt.Appendf(text, "Tag: py3-none-%s\n", platform)
	}
	return text
}

func wheelRecord(contents files, self string) (record []byte) {
	for _, name := range contents.names() {
		sum := sha256.Sum256(contents[name].content)
		record = fmt.Appendf(record, "%s,sha256=%s,%d\n",
			name, base64.RawURLEncoding.EncodeToString(sum[:]), len(contents[name].content))
	}
	return fmt.Appendf(record, "%s,,\n", self)
}

var (
	pythonPrerelease = regexp.MustCompile(`^(alpha|beta|rc)\.?(0|[1-9][0-9]*)$`)
	leadingZeros     = regexp.MustCompile(`\b0+([0-9]+)\b`)
)

// pythonVersion turns a semantic version into the normal form of PEP 440. That knows only three kinds of pre-release.
// Any other kind becomes a development release, which also sorts before the release, with its name as a local label.
func pythonVersion(version string) string {
	release, prerelease, isPrerelease := strings.Cut(strings.ToLower(strings.TrimPrefix(version, "v")), "-")
	if !isPrerelease {
		return release
	}
	if match := pythonPrerelease.FindStringSubmatch(prerelease); match != nil {
		return release + map[string]string{"alpha": "a", "beta": "b", "rc": "rc"}[match[1]] + match[2]
	}
	words := strings.FieldsFunc(prerelease, func(r rune) bool { return r == '.' || r == '-' })
	label := leadingZeros.ReplaceAllString(strings.Join(words, "."), "$1")
	return strings.TrimSuffix(release+".dev0+"+label, "+")
}
