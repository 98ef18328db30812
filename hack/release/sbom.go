package main

import (
	"bytes"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// packageURL is how scanners look a module up. They expect Go's own version without the prefix "go".
func packageURL(id moduleID) string {
	version := strings.ReplaceAll(strings.TrimPrefix(id.version, "go"), "+", "%2B")
	return "pkg:golang/" + id.path + "@" + version
}

func licenceChoices(ids ...string) *cdx.Licenses {
	var choices cdx.Licenses
	for _, id := range ids {
		choices = append(choices, cdx.LicenseChoice{License: &cdx.License{ID: id}})
	}
	return &choices
}

// sbom lists each binary with the modules in it. An image has nothing but its binary. The optional timestamp and serial
// number are left out, because they would differ between builds.
func sbom(version string, binaries []binary, modules []module) ([]byte, error) {
	own := licenceChoices("Apache-2.0")
	root := packageURL(moduleID{strings.TrimPrefix(homepage, "https://"), version})
	var components []cdx.Component
	var parts []string
	dependencies := []cdx.Dependency{{Ref: root, Dependencies: &parts}}
	for _, b := range binaries {
		components = append(components, cdx.Component{
			BOMRef: b.id(), Type: cdx.ComponentTypeApplication, Name: b.id(), Version: version, Licenses: own,
			Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: checksum(b.content)}},
		})
		var linked []string
		for _, id := range b.modules {
			linked = append(linked, packageURL(id))
		}
		parts = append(parts, b.id())
		dependencies = append(dependencies, cdx.Dependency{Ref: b.id(), Dependencies: &linked})
	}
	for _, m := range modules {
		components = append(components, cdx.Component{
			BOMRef: packageURL(m.moduleID), Type: cdx.ComponentTypeLibrary, Name: m.path, Version: m.version,
			PackageURL: packageURL(m.moduleID), Licenses: licenceChoices(m.licences...),
		})
	}

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{
		BOMRef: root, Type: cdx.ComponentTypeApplication, Name: server, Version: version,
		PackageURL: root, Licenses: own,
	}}
	bom.Components = &components
	bom.Dependencies = &dependencies
	var out bytes.Buffer
	// An offline site may have an old scanner, so this is not the newest version of the format.
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_5)
	return out.Bytes(), err
}
