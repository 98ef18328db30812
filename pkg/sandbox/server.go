package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// The names in the shipped manifests.
const (
	serverName      = names.Server
	serverNamespace = names.DefaultNamespace
)

const (
	restartDelay      = time.Second
	serverGracePeriod = 10 * time.Second
)

// registration points the APIService at a port on loopback. Its arguments are the port and the CA.
const registration = `
apiVersion: v1
kind: Service
metadata: {name: ` + serverName + `, namespace: ` + serverNamespace + `}
spec: {type: ExternalName, externalName: ` + loopback + `, ports: [{name: api, protocol: TCP, port: %[1]d}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: ` + names.APIService + `}
spec:
  group: ` + v1.GroupName + `
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: {name: ` + serverName + `, namespace: ` + serverNamespace + `, port: %[1]d}
  caBundle: %[2]s
`

// startServer runs the server under its shipped ServiceAccount, and keeps it running.
func (s *sandbox) startServer(ctx context.Context) (err error) {
	// kube-apiserver fetches the OpenAPI of a new APIService at once, but that of a changed one
	// only after a minute. So the APIService of the last start is deleted, while no garbage collector runs.
	err = s.dynamic.Resource(names.APIServices).Delete(ctx, names.APIService, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if s.serverPort, err = freePort(); err != nil {
		return err
	}
	agentPort, err := s.agentPort()
	if err != nil {
		return err
	}
	kubeconfig, err := s.writeServerKubeconfig(ctx)
	if err != nil {
		return err
	}
	tables, err := filepath.Abs(cmp.Or(s.rankTableDir, s.path("ranktable")))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(tables, 0o755); err != nil {
		return err
	}
	s.agentAddress = address(agentPort)
	args := []string{
		"--ranktable-dir=" + tables,
		"--agent-port=" + strconv.Itoa(agentPort),
		"--agent-address=" + s.agentAddress,
		"--kubeconfig=" + kubeconfig,
		"--bind-address=" + loopback,
		"--secure-port=" + strconv.Itoa(s.serverPort),
		"--manage-certificates",
	}
	restart := make(chan struct{})
	s.runInBackground(ctx, func(ctx context.Context) { s.supervise(ctx, args, restart) })
	s.runInBackground(ctx, func(ctx context.Context) { s.followMoves(ctx, restart) })

	var storeError string
	err = waitFor(ctx, serverName+", whose log is "+s.path("server.log"), func(ctx context.Context) error {
		err := s.checkServer(ctx)
		record, _ := state.ReadRecord(ctx, s.kube.CoreV1().ConfigMaps(serverNamespace))
		if err != nil && record.Unavailable != storeError {
			storeError = record.Unavailable
			s.printf("%s", storeError)
		}
		return err
	})
	s.serverHasRun.Store(true)
	return err
}

// checkServer asks the server itself whether it is ready.
func (s *sandbox) checkServer(ctx context.Context) (err error) {
	config := s.credentials.client(s.serverPort)
	config.ServerName = serverName + "." + serverNamespace + ".svc"
	if config.CAData, err = s.serverCA(ctx); err != nil {
		return err
	}
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	request := direct.RESTClient().Get().AbsPath("/readyz").Param("exclude", names.StoreFullCheck)
	return request.MaxRetries(0).Do(ctx).Error()
}

func (s *sandbox) serverCA(ctx context.Context) ([]byte, error) {
	secret, err := s.kube.CoreV1().Secrets(serverNamespace).Get(ctx, names.APISecret, metav1.GetOptions{})
	return secret.Data[names.BundleKey], err
}

// agentPort reuses the port of the last start if it is free, because pods have it in their spec.
func (s *sandbox) agentPort() (int, error) {
	last, _ := os.ReadFile(s.path("agent.port"))
	if port, err := strconv.Atoi(strings.TrimSpace(string(last))); err == nil && checkFree(port) == nil {
		return port, nil
	}
	port, err := freePort()
	if err != nil {
		return 0, err
	}
	return port, replaceFile(s.path("agent.port"), fmt.Appendf(nil, "%d\n", port))
}

func (s *sandbox) writeServerKubeconfig(ctx context.Context) (path string, err error) {
	request := &authenticationv1.TokenRequest{}
	request.Spec.ExpirationSeconds = ptr.To(int64(credentialLifetime.Seconds()))
	accounts := s.kube.CoreV1().ServiceAccounts(serverNamespace)
	token, err := accounts.CreateToken(ctx, serverName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	config := rest.AnonymousClientConfig(s.admin)
	config.BearerToken = token.Status.Token
	path = s.credentials.path("server.kubeconfig")
	return path, writeKubeconfig(path, config)
}

// supervise restarts the server whenever it exits, as a kubelet would. If it exits before it
// has ever been ready, its arguments are wrong, and the sandbox ends.
func (s *sandbox) supervise(ctx context.Context, args []string, restart <-chan struct{}) {
	defer s.removeFile("server.pid")
	for ctx.Err() == nil {
		server, err := startProcess(s.path("server.log"), s.binaries.server, slices.Concat(args, s.backEndArgs())...)
		if err != nil {
			s.fail(err)
			return
		}
		if err := replaceFile(s.path("server.pid"), fmt.Appendf(nil, "%d\n", server.command.Process.Pid)); err != nil {
			s.fail(err)
		}
		select {
		case <-ctx.Done():
			server.stop(serverGracePeriod)
			return
		case <-restart:
			server.stop(serverGracePeriod)
			continue
		case <-server.exited:
		}
		if !s.serverHasRun.Load() {
			s.fail(server.exitError())
			return
		}
		s.printf("%s ended (%v), and is started again", serverName, server.command.ProcessState)
		select {
		case <-ctx.Done():
		case <-time.After(restartDelay):
		}
	}
}

// register creates the APIService, and waits until everything that kubectl needs works through it. The
// condition Available is not enough, because it is true even with the wrong CA.
func (s *sandbox) register(ctx context.Context) error {
	// The server would set the CA itself, but only after kube-apiserver's first request for its OpenAPI has failed.
	ca, err := s.serverCA(ctx)
	if err != nil {
		return err
	}
	manifests := fmt.Appendf(nil, registration, s.serverPort, base64.StdEncoding.EncodeToString(ca))
	if err := s.apply(ctx, manifests); err != nil {
		return err
	}
	return waitFor(ctx, "AscendJobs to be served through kube-apiserver", func(ctx context.Context) error {
		if err := s.get(ctx, "/apis/"+v1.SchemeGroupVersion.String()+"/ascendjobs").Error(); err != nil {
			return err
		}
		if _, _, err := s.kube.Discovery().ServerGroupsAndResources(); err != nil {
			return err
		}
		index, err := s.get(ctx, "/openapi/v3").Raw()
		if apierrors.IsNotFound(err) {
			return nil // The cluster is older than OpenAPI v3.
		}
		if err == nil && !bytes.Contains(index, []byte(v1.SchemeGroupVersion.String())) {
			return errors.New("the cluster has not fetched the server's OpenAPI")
		}
		return err
	})
}
