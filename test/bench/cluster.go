package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"

	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// cluster has the clients of a control plane that serves AscendJobs, for the length of one run.
type cluster struct {
	config   *rest.Config
	kube     kubernetes.Interface
	metadata metadata.Interface
	volcano  volcano.Interface
	ascend   versioned.Interface

	// sandbox is nil for a cluster that someone else runs.
	sandbox *harness.Cluster
	// process is 0 if the implementation's is not known.
	process      process
	tableDir     string
	servesTables bool

	namespaces []string
	// fail ends the run, for what goes wrong in the background.
	fail context.CancelCauseFunc
}

// onCluster calls measure on a fresh sandbox, or else the cluster of --kubeconfig, which it clears afterwards.
func (b *bench) onCluster(ctx context.Context, measure func(context.Context, *cluster) error,
	sandboxArgs ...string) (err error) {
	s := &cluster{process: process(b.pid), tableDir: b.tableDir}
	if b.kubeconfig != "" {
		if s.config, err = clientcmd.BuildConfigFromFlags("", b.kubeconfig); err != nil {
			return err
		}
		defer func() {
			clearing, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.timeout)
			defer cancel()
			err = errors.Join(err, s.clear(clearing))
		}()
	} else {
		if s.sandbox, err = b.launch(sandboxArgs); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.sandbox.Stop(), b.discard(s.sandbox.Dir)) }()
		s.config = s.sandbox.Config
		if s.process, err = serverProcess(s.sandbox); err != nil {
			return err
		}
	}

	running, cancel := context.WithTimeoutCause(ctx, b.timeout, errors.New("--timeout has passed"))
	defer cancel()
	running, s.fail = context.WithCancelCause(running)
	defer s.fail(nil)
	if err = s.connect(); err == nil {
		err = s.warmUp(running)
	}
	if err == nil {
		err = measure(running, s)
	}
	if cause := context.Cause(running); cause != nil && !errors.Is(err, cause) {
		return errors.Join(cause, err)
	}
	return err
}

func (b *bench) launch(extraArgs []string) (*harness.Cluster, error) {
	if b.keepDir != "" {
		if err := os.MkdirAll(b.keepDir, 0o755); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(b.keepDir, "bench-")
	if err != nil {
		return nil, err
	}
	if b.keepDir != "" {
		link := filepath.Join(b.keepDir, "current")
		if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := os.Symlink(filepath.Base(dir), link); err != nil {
			return nil, err
		}
	}
	server := harness.Path("bin", "ascendjob-apiserver")
	args := []string{"--simulate=none", "--server=" + server, "--ranktable-dir=" + b.tableDir}
	args = append(args, extraArgs...)
	for _, arg := range b.serverArgs {
		args = append(args, "--server-arg="+arg)
	}
	sandbox, err := harness.Launch(dir, args...)
	if err != nil {
		return nil, errors.Join(err, b.discard(dir))
	}
	return sandbox, nil
}

func (b *bench) kubeconfigOf(s *cluster) string {
	if s.sandbox == nil {
		return b.kubeconfig
	}
	return filepath.Join(s.sandbox.Dir, "kubeconfig")
}

func (b *bench) discard(dir string) error {
	if b.keepDir != "" {
		return nil
	}
	return os.RemoveAll(dir)
}

func (s *cluster) connect() error {
	s.config.QPS = -1
	s.config.WarningHandler = rest.NoWarnings{}
	var errs [4]error
	s.kube, errs[0] = newKubeClient(s.config, runtime.ContentTypeProtobuf)
	s.metadata, errs[1] = metadata.NewForConfig(s.config)
	s.volcano, errs[2] = volcano.NewForConfig(s.config)
	s.ascend, errs[3] = versioned.NewForConfig(s.config)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	served, err := s.ascend.Discovery().ServerResourcesForGroupVersion(jobResource.GroupVersion().String())
	if err == nil {
		isTableRoute := func(r metav1.APIResource) bool { return r.Name == "ascendjobs/hccl" }
		s.servesTables = slices.ContainsFunc(served.APIResources, isTableRoute)
	}
	return err
}

func newKubeClient(config *rest.Config, contentType string) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = contentType
	config.AcceptContentTypes = contentType
	return kubernetes.NewForConfig(config)
}

// warmUp starts a small job, so that no figure includes connections being opened or an election.
func (s *cluster) warmUp(ctx context.Context) error {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return err
	}
	if _, err = ns.start(ctx, ns.job("warm-up", 2, usualChips)); err != nil {
		return err
	}
	return s.awaitIdle(ctx)
}

// clear deletes what a run has created, and waits until it is gone, so that it does not slow the next run.
func (s *cluster) clear(ctx context.Context) error {
	now := metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}
	all := metav1.ListOptions{}
	for _, namespace := range s.namespaces {
		// The namespace is deleted first, so that nothing is created again. No kubelet will finish its pods.
		if err := s.kube.CoreV1().Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}); err != nil {
			return err
		}
		jobs := s.metadata.Resource(jobResource).Namespace(namespace)
		if err := jobs.DeleteCollection(ctx, metav1.DeleteOptions{}, all); err != nil {
			return err
		}
		err := poll(ctx, slowPoll, func() (bool, error) {
			pods := s.metadata.Resource(podResource).Namespace(namespace)
			left, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
			if err != nil || len(left.Items) == 0 {
				return true, err
			}
			return false, ignoreTimeout(pods.DeleteCollection(ctx, now, all))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
