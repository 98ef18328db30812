//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func moveToExternalEtcd(t *testing.T, ns *harness.Namespace, etcd *harness.Etcd) {
	system := systemOf(t, ns)
	checkUnharmed := startLongJob(t, ns)
	backup := system.Kubectl("exec", serverPod, "--", "/program", "backup")

	system.Kubectl("create", "secret", "generic", "etcd",
		"--from-file=ca.crt="+etcd.User.TrustedCAFile,
		"--from-file=tls.crt="+etcd.User.CertFile,
		"--from-file=tls.key="+etcd.User.KeyFile)
	upgrade(system, "--set", "externalEtcd.servers={"+etcd.Endpoints()[0]+"},externalEtcd.tlsSecret=etcd")
	system.Kubectl("wait", "--for=delete", "pod/"+serverPod, "--timeout=2m")
	ns.AwaitUnavailable(t, "empty")
	harness.Eventually(t, func(t *assert.CollectT) { // The replica that kubectl picks may not have started.
		restored := system.Try(backup, "exec", "-i", deployment, "--", "/program", "restore")
		assert.NoError(t, restored.Err, restored.Stderr)
	})
	system.Kubectl("rollout", "status", deployment, "--timeout=2m")
	checkUnharmed()

	withoutAFailedRequest(t, ns, func() {
		upgrade(system, "--reuse-values", "--set", "logFormat=json", "--wait")
		harness.Eventually(t, func(t *assert.CollectT) { assert.Len(t, system.ListPods(t), 2) })
	})
	checkUnharmed()
}
