package main

import (
	"fmt"
	"maps"
)

const krewHeader = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: acjob
spec:
  version: %s
  homepage: %s
  shortDescription: Inspect training jobs on Ascend NPUs
  description: |
    Says why an AscendJob is waiting or has failed, shows its logs and its
    rank table, and checks whether a cluster can run such jobs.
  platforms:
`

const krewPlatform = `  - selector:
      matchLabels: {os: %s, arch: %s}
    uri: %s
    sha256: %q
    bin: %s
`

// packagePlugins returns an archive of the plugin for each platform, and the krew manifest that names them.
func packagePlugins(version string, binaries []binary, legal files) (files, error) {
	all := files{}
	manifest := fmt.Appendf(nil, krewHeader, version, homepage)
	for _, b := range binaries {
		if b.command() != plugin {
			continue
		}
		contents := maps.Clone(legal)
		contents[b.name] = file{content: b.content, executable: true}
		name := b.id() + ".tar.gz"
		pack := tarGzip
		if b.os == "windows" {
			name = b.id() + ".zip"
			pack = zipArchive
		}
		archive, err := pack(contents)
		if err != nil {
			return nil, err
		}
		all[name] = file{content: archive}
		uri := homepage + "/releases/download/" + version + "/" + name
		manifest = fmt.Appendf(manifest, krewPlatform, b.os, b.arch, uri, checksum(archive), b.name)
	}
	// krew requires the file to have the plugin's name.
	all["acjob.yaml"] = file{content: manifest}
	return all, nil
}
