package main

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	chartDirectory = "artifacts/chart"
	namespace      = "ascendjob-system"
	// manifestKubernetes is the oldest version that has all the APIs in install.yaml.
	manifestKubernetes = "1.29"
)

const manifestHeader = `# A new installation of %[1]s %[2]s with cluster storage, for Kubernetes %[3]s and later.
# For an older cluster, or one that has Ascend Operator's CRD or another storage, see README.md.
# Do not run "kubectl delete -f" on this file, because that can cost running pods. README.md says how to uninstall.
apiVersion: v1
kind: Namespace
metadata:
  name: %[4]s
`

// releaseChart returns the packaged chart, and install.yaml, which is rendered from that package.
func releaseChart(repository fs.FS, o options) (files, error) {
	chart, err := packageChart(repository, o.version)
	if err != nil {
		return nil, err
	}
	name := server + "-" + strings.TrimPrefix(o.version, "v") + ".tgz"
	all := files{name: {content: chart}}
	if err := write(o.out, all); err != nil {
		return nil, err
	}
	rendered, err := output(o.helm, "template", "ascendjob", filepath.Join(o.out, name), "--no-hooks",
		"--namespace", namespace, "--kube-version", manifestKubernetes+".0", "--set", "storage=cluster")
	all["install.yaml"] = file{content: installManifest(o.version, rendered)}
	return all, err
}

// packageChart does what `helm package` does, but records no times.
func packageChart(repository fs.FS, version string) ([]byte, error) {
	source, err := read(repository, chartDirectory, hasExtension(".yaml", ".json", ".tpl", ".txt"))
	if err != nil {
		return nil, err
	}
	chart := files{}
	for name, f := range source {
		chart[server+strings.TrimPrefix(name, chartDirectory)] = f
	}
	metadata := chart[server+"/Chart.yaml"].content
	for key, value := range map[string]string{"version": strings.TrimPrefix(version, "v"), "appVersion": version} {
		line := regexp.MustCompile(`(?m)^` + key + `: .*$`)
		if !line.Match(metadata) {
			return nil, fmt.Errorf("%s/Chart.yaml has no %s", chartDirectory, key)
		}
		metadata = line.ReplaceAllLiteral(metadata, []byte(key+": "+value))
	}
	chart[server+"/Chart.yaml"] = file{content: metadata}
	return tarGzip(chart)
}

// installManifest drops blank lines, because versions of helm differ in them.
func installManifest(version, rendered string) []byte {
	manifest := fmt.Appendf(nil, manifestHeader, server, version, manifestKubernetes, namespace)
	for line := range strings.Lines(rendered) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "# Source: ") {
			manifest = append(manifest, line...)
		}
	}
	return manifest
}

// hasExtension selects source files, and not what an editor leaves next to them.
func hasExtension(extensions ...string) func(string) bool {
	return func(name string) bool {
		return slices.Contains(extensions, path.Ext(name)) && !strings.HasPrefix(path.Base(name), ".")
	}
}
