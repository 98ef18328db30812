package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
)

// binary is one command, built for one platform.
type binary struct {
	// name has the suffix .exe on Windows.
	name     string
	os, arch string
	content  []byte
	// modules are those that were linked into it, and Go's standard library.
	modules []moduleID
}

func (b binary) command() string { return strings.TrimSuffix(b.name, ".exe") }

func (b binary) id() string { return b.command() + "-" + b.os + "-" + b.arch }

func readBinaries(directory string) (binaries []binary, err error) {
	all, err := read(os.DirFS(directory), ".", func(path string) bool { return strings.Count(path, "/") == 2 })
	if err != nil {
		return nil, err
	}
	for _, path := range all.names() {
		parts := strings.Split(path, "/")
		b := binary{os: parts[0], arch: parts[1], name: parts[2], content: all[path].content}
		info, err := buildinfo.Read(bytes.NewReader(b.content))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		b.modules = []moduleID{{standardLibrary, info.GoVersion}}
		for _, dependency := range info.Deps {
			if dependency.Replace != nil {
				return nil, fmt.Errorf("go.mod replaces %s, so the SBOM would be wrong", dependency.Path)
			}
			b.modules = append(b.modules, moduleID{dependency.Path, dependency.Version})
		}
		binaries = append(binaries, b)
	}
	return binaries, nil
}

// releaseBinaries returns the server's binaries, the plugin's archives, the wheels, and what describes them.
func releaseBinaries(repository fs.FS, o options) (files, error) {
	binaries, err := readBinaries(o.binaries)
	if err != nil {
		return nil, err
	}
	modules, err := readModules(binaries)
	if err != nil {
		return nil, err
	}
	licence, err := fs.ReadFile(repository, licenceFile)
	if err != nil {
		return nil, err
	}
	legal := files{licenceFile: {content: licence}, noticesFile: {content: notices(o.version, modules)}}
	all, err := packagePlugins(o.version, binaries, legal)
	if err != nil {
		return nil, err
	}
	wheels, err := packageWheels(repository, o.version, binaries, legal)
	if err != nil {
		return nil, err
	}
	maps.Copy(all, wheels)
	maps.Copy(all, legal)
	for _, b := range binaries {
		if b.name == server {
			all[b.id()] = file{content: b.content, executable: true}
		}
	}
	bom, err := sbom(o.version, binaries, modules)
	all["sbom.cdx.json"] = file{content: bom}
	all["VERSION"] = file{content: []byte(o.version + "\n")}
	return all, err
}
