package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

// standIn is what the sandbox takes for kube-apiserver. It only records its arguments, so the sandbox outlives the real
// one.
const standIn = `#!/bin/sh
[ "$1" != --version ] || exec "$0.real" --version
printf '%s\n' "$@" >"$0.tmp" && mv "$0.tmp" "$0.args" && exec sleep 86400
`

// ControlPlane is a kube-apiserver and its etcd, which a test can stop while the rest of a sandbox runs.
type ControlPlane struct {
	// DataDir has etcd's files. While etcd is stopped, a copy of it is a snapshot.
	DataDir string

	t             *testing.T
	binary        string
	etcd          *etcd.Embedded
	kubeAPIServer *exec.Cmd
}

// StartWithControlPlane is Start for a test that runs the control plane itself.
func StartWithControlPlane(t *testing.T, args ...string) (*Cluster, *ControlPlane) {
	assets := t.TempDir()
	plane := &ControlPlane{DataDir: t.TempDir(), t: t, binary: filepath.Join(assets, "kube-apiserver")}
	require.NoError(t, os.Symlink(kubernetesBinary("kube-apiserver"), plane.binary+".real"))
	const manager = "kube-controller-manager"
	require.NoError(t, os.Symlink(kubernetesBinary(manager), filepath.Join(assets, manager)))
	// A file that this process has had open for writing can fail to run with ETXTBSY, if another test has forked.
	Run(exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, plane.binary), standIn).Succeeded(t)

	dir := t.TempDir()
	var cluster *Cluster
	launched := make(chan error, 1)
	go func() {
		var err error
		cluster, err = launch(dir, append(os.Environ(), "KUBEBUILDER_ASSETS="+assets), args)
		launched <- err
	}()
	Eventually(t, func(t *assert.CollectT) { assert.FileExists(t, plane.binary+".args") })
	t.Cleanup(plane.Stop)
	plane.Start()
	require.NoError(t, <-launched)
	cluster.restartsControlPlane = true
	t.Cleanup(func() { assert.NoError(t, cluster.Stop()) })
	return cluster, plane
}

// Start does not wait for kube-apiserver to be ready.
func (p *ControlPlane) Start() {
	recorded, err := os.ReadFile(p.binary + ".args")
	require.NoError(p.t, err)
	p.etcd, err = etcd.StartEmbedded(p.t.Context(), p.DataDir, etcd.WithoutFsync)
	require.NoError(p.t, err)

	args := slices.DeleteFunc(strings.Split(string(recorded), "\n"), func(arg string) bool {
		return arg == "" || strings.HasPrefix(arg, "--etcd-servers=")
	})
	dir, socket := filepath.Split(strings.TrimPrefix(p.etcd.Endpoint, "unix://"))
	p.kubeAPIServer = exec.Command(p.binary+".real", append(args, "--etcd-servers=unix://"+socket)...)
	p.kubeAPIServer.Dir = dir
	p.kubeAPIServer.SysProcAttr = diesWithParent()
	require.NoError(p.t, p.kubeAPIServer.Start())
}

// Stop kills kube-apiserver, and stops etcd cleanly.
func (p *ControlPlane) Stop() {
	if p.kubeAPIServer != nil {
		assert.NoError(p.t, p.kubeAPIServer.Process.Kill())
		_ = p.kubeAPIServer.Wait() // It has been killed.
		p.kubeAPIServer = nil
		p.etcd.Close()
	}
}
