package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/licensecheck"
)

// standardLibrary is the name under which vulnerability scanners know Go itself.
const standardLibrary = "stdlib"

type moduleID struct{ path, version string }

func (m moduleID) String() string { return m.path + "@" + m.version }

type module struct {
	moduleID
	// legal has the licences and notices, also those of code that the module has copied from elsewhere.
	legal files
	// licences are the SPDX identifiers of the texts in the module's root.
	licences []string
}

// readModules returns each module that is in any of the binaries, in order.
func readModules(binaries []binary) (modules []module, err error) {
	var ids []moduleID
	for _, b := range binaries {
		ids = append(ids, b.modules...)
	}
	slices.SortFunc(ids, func(a, b moduleID) int { return cmp.Compare(a.String(), b.String()) })
	for _, id := range slices.Compact(ids) {
		legal, err := readLegalFiles(id)
		if err != nil {
			return nil, fmt.Errorf("reading the licence of %s: %w", id, err)
		}
		m, err := newModule(id, legal)
		if err != nil {
			return nil, err
		}
		modules = append(modules, m)
	}
	return modules, nil
}

func readLegalFiles(id moduleID) (files, error) {
	if id.path == standardLibrary {
		root, err := output("go", "env", "GOROOT")
		if err != nil {
			return nil, err
		}
		// The other licences in Go's tree belong to its tools, or repeat this one.
		licence, err := os.ReadFile(path.Join(strings.TrimSpace(root), "LICENSE"))
		if err != nil {
			return nil, fmt.Errorf("%w; build the release with Go from go.dev, which has this file", err)
		}
		patents, err := os.ReadFile(path.Join(strings.TrimSpace(root), "PATENTS"))
		return files{"LICENSE": {content: licence}, "PATENTS": {content: patents}}, err
	}
	directory, err := output("go", "list", "-m", "-f", "{{.Dir}}", id.path)
	if err != nil {
		return nil, err
	}
	return legalFiles(os.DirFS(strings.TrimSpace(directory)))
}

var legalName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-._].*)?$`)

func legalFiles(source fs.FS) (files, error) {
	return read(source, ".", func(name string) bool {
		return legalName.MatchString(path.Base(name)) && path.Ext(name) != ".go" && !strings.Contains(name, "testdata/")
	})
}

func newModule(id moduleID, legal files) (module, error) {
	var licences []string
	for name, f := range legal {
		if path.Dir(name) == "." {
			for _, match := range licensecheck.Scan(f.content).Match {
				licences = append(licences, match.ID)
			}
		}
	}
	// Google's grant of patents is recognized too, but it is not a licence and has no SPDX identifier.
	licences = slices.DeleteFunc(licences, func(id string) bool { return id == "GooglePatentsFile" })
	if len(licences) == 0 {
		return module{}, fmt.Errorf("%s has no licence that is recognized, so it cannot be released", id)
	}
	slices.Sort(licences)
	return module{moduleID: id, legal: legal, licences: slices.Compact(licences)}, nil
}

// output runs a command. An error includes what the command said.
func output(name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(name, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
