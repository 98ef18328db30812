package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

const (
	serviceRange        = "10.96.0.0/16"
	kubernetesServiceIP = "10.96.0.1"
)

// controllers has no controller that evicts or collects pods, so a pod can be bound to a node that does not exist.
var controllers = []string{
	"garbagecollector", "namespace", "serviceaccount", "serviceaccount-token", "root-ca-cert-publisher",
	"clusterrole-aggregation", "resourcequota", "deployment", "replicaset", "statefulset", "job",
}

// startRequired starts a process. If it exits, the sandbox fails.
func (s *sandbox) startRequired(log string, command *exec.Cmd) error {
	child, err := startCommand(s.path(log), command)
	if err != nil {
		return err
	}
	s.onStop(func() { child.stop(0) }) // Its state is in etcd, and a graceful shutdown takes a minute.
	go func() {
		<-child.exited
		s.fail(child.exitError())
	}()
	return nil
}

// withoutPlainHTTP disables the unauthenticated port that components have before Kubernetes 1.24.
func withoutPlainHTTP(command *exec.Cmd, flag string) *exec.Cmd {
	// If this fails, so does the start of the process, with a better message.
	output, _ := exec.Command(command.Path, "--version").Output()
	running, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(output)), "Kubernetes "))
	if err == nil && running.LessThan(version.MajorMinor(1, 24)) {
		command.Args = append(command.Args, flag+"=0")
	}
	return command
}

func (s *sandbox) startControlPlane(ctx context.Context) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// etcd starts first, because its lock keeps a second sandbox from using the same files.
	embedded, err := etcd.StartEmbedded(ctx, s.path(clusterDataDir), etcd.WithoutFsync)
	if err != nil {
		return err
	}
	s.onStop(embedded.Close)
	s.etcdEndpoint = embedded.Endpoint
	s.removeFile("kubeconfig")
	if s.credentials, err = newCredentials(s.path("pki"), cmp.Or(s.realNodeIP, loopback)); err != nil {
		return err
	}
	return s.startKubeAPIServer(ctx, embedded.Endpoint)
}

func (s *sandbox) startKubeAPIServer(ctx context.Context, etcd string) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	// The Service "kubernetes" cannot have an endpoint on loopback.
	endpoints := "lease"
	if s.credentials.host == loopback {
		endpoints = "none"
	}
	// Old releases can dial a socket only in their working directory.
	dir, socket := filepath.Split(strings.TrimPrefix(etcd, "unix://"))
	command := exec.Command(s.binaries.kubeAPIServer,
		"--etcd-servers=unix://"+socket,
		"--bind-address="+s.credentials.host,
		"--advertise-address="+s.credentials.host,
		"--endpoint-reconciler-type="+endpoints,
		"--secure-port="+strconv.Itoa(port),
		"--tls-cert-file="+s.credentials.path("kube-apiserver.crt"),
		"--tls-private-key-file="+s.credentials.path("kube-apiserver.key"),
		"--client-ca-file="+s.credentials.path("ca.crt"),
		"--authorization-mode=RBAC",
		"--allow-privileged=true",
		"--service-cluster-ip-range="+serviceRange,
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+s.credentials.path("tokens.key"),
		"--service-account-signing-key-file="+s.credentials.path("tokens.key"),
		"--requestheader-client-ca-file="+s.credentials.path("front-proxy-ca.crt"),
		"--requestheader-allowed-names="+frontProxyUser,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file="+s.credentials.path("front-proxy.crt"),
		"--proxy-client-key-file="+s.credentials.path("front-proxy.key"),
		// InternalDNS keeps kube-apiserver from dialling a simulated node. InternalIP is for `kubectl exec` on a
		// real node, whose name is not in DNS. The kubelet accepts any client certificate.
		"--kubelet-preferred-address-types=InternalDNS,InternalIP",
		"--kubelet-client-certificate="+s.credentials.path("front-proxy.crt"),
		"--kubelet-client-key="+s.credentials.path("front-proxy.key"),
	)
	command.Dir = dir
	if err := s.startRequired("kube-apiserver.log", withoutPlainHTTP(command, "--insecure-port")); err != nil {
		return err
	}

	s.admin = s.credentials.client(port)
	s.admin.CertData = s.credentials.admin.CertPEM
	s.admin.KeyData = s.credentials.admin.KeyPEM
	if s.kube, err = kubernetes.NewForConfig(s.admin); err != nil {
		return err
	}
	if s.dynamic, err = dynamic.NewForConfig(s.admin); err != nil {
		return err
	}
	return waitFor(ctx, "kube-apiserver", func(ctx context.Context) error { return s.get(ctx, "/readyz").Error() })
}

func (s *sandbox) startControllerManager(ctx context.Context) error {
	kubeconfig := s.credentials.path("kube-controller-manager.kubeconfig")
	if err := writeKubeconfig(kubeconfig, s.admin); err != nil {
		return err
	}
	wanted := controllers
	if s.realNodeIP != "" {
		wanted = slices.Concat(controllers, realNodeControllers)
	}
	command := exec.Command(s.binaries.controllerManager,
		"--kubeconfig="+kubeconfig,
		"--controllers="+strings.Join(wanted, ","),
		"--secure-port=0",
		"--leader-elect=false",
		"--root-ca-file="+s.credentials.path("ca.crt"),
		"--service-account-private-key-file="+s.credentials.path("tokens.key"),
		"--kube-api-qps=500",
		"--kube-api-burst=500",
	)
	if err := s.startRequired("kube-controller-manager.log", withoutPlainHTTP(command, "--port")); err != nil {
		return err
	}
	return waitFor(ctx, "kube-controller-manager", func(ctx context.Context) error {
		_, err := s.kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		if err != nil || s.realNodeIP != "" {
			return err // A real cluster does not have the server's roles yet.
		}
		admin, err := s.kube.RbacV1().ClusterRoles().Get(ctx, "admin", metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(admin.Rules, grantsTables) {
			err = errors.New("the server's roles are not yet aggregated into the role admin")
		}
		return err
	})
}

func grantsTables(rule rbacv1.PolicyRule) bool {
	return slices.Contains(rule.APIGroups, v1.GroupName) && slices.Contains(rule.Resources, "ranktables")
}
