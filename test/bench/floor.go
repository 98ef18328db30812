package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

var contentTypes = map[string]string{"protobuf": runtime.ContentTypeProtobuf, "json": runtime.ContentTypeJSON}

// method is how the bare client writes: its encoding, and the number of requests in flight.
type method struct {
	encoding    string
	concurrency int
}

func (m *method) Type() string { return "ENCODING:WIDTH" }

func (m *method) String() string {
	if *m == (method{}) {
		return ""
	}
	return fmt.Sprintf("%s:%d", m.encoding, m.concurrency)
}

func (m *method) Set(text string) error {
	encoding, number, _ := strings.Cut(text, ":")
	concurrency, err := strconv.Atoi(number)
	if err != nil || concurrency < 1 || contentTypes[encoding] == "" {
		return errors.New("it must be protobuf or json, a colon, and how many requests are in flight")
	}
	*m = method{encoding, concurrency}
	return nil
}

// bareClient measures the floor: the least time that the same requests can take. It has advantages that no
// controller has. It is exempt from priority and fairness and from RBAC, renders its pods before the clock starts,
// and decodes no responses.
type bareClient struct {
	*testNamespace
	core        rest.Interface
	concurrency int
}

func (s *cluster) newBareClient(ctx context.Context, writeMethod method) (*bareClient, error) {
	client, err := newKubeClient(s.config, contentTypes[writeMethod.encoding])
	if err != nil {
		return nil, err
	}
	ns, err := s.newTestNamespace(ctx)
	return &bareClient{testNamespace: ns, core: client.CoreV1().RESTClient(), concurrency: writeMethod.concurrency}, err
}

func (c *bareClient) post(ctx context.Context, resource string, object runtime.Object) rest.Result {
	return c.core.Post().Namespace(c.namespace).Resource(resource).Body(object).Do(ctx)
}

// createOwner stores a job as a ConfigMap, to own the job's objects. The garbage collector and the
// implementation's watches see those objects, but the implementation has no job to sync.
func (c *bareClient) createOwner(ctx context.Context, job *v1.AscendJob) ([]metav1.OwnerReference, error) {
	text, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	owner := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: job.Name},
		Data:       map[string]string{"job": string(text)},
	}
	if err := c.post(ctx, "configmaps", owner).Into(owner); err != nil {
		return nil, err
	}
	kind := corev1.SchemeGroupVersion.WithKind("ConfigMap")
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}, nil
}

func rendererOf(job *v1.AscendJob) render.Renderer {
	return render.New(layout.Of(job), layout.DefaultSchedulers())
}

// renderPods returns the pods that the controller would create for a job.
func renderPods(job *v1.AscendJob) (pods []*corev1.Pod) {
	job = job.DeepCopy()
	job.UID = "00000000-0000-0000-0000-000000000000" // Each pod holds the UID, so its length matters.
	v1.SetObjectDefaults_AscendJob(job)
	renderer := rendererOf(job)
	for replica := range layout.Of(job).Replicas() {
		pods = append(pods, renderer.Pod(replica, render.PodOptions{LeaderIP: "10.96.100.100"}))
	}
	return pods
}

// prepare returns the pods of a job, owned by a ConfigMap.
func (c *bareClient) prepare(ctx context.Context, job *v1.AscendJob) ([]*corev1.Pod, error) {
	owners, err := c.createOwner(ctx, job)
	pods := renderPods(job)
	for _, pod := range pods {
		pod.OwnerReferences = owners
	}
	return pods, err
}

func (c *bareClient) createPods(ctx context.Context, pods []*corev1.Pod) error {
	return inParallel(ctx, len(pods), c.concurrency, func(ctx context.Context, i int) error {
		return c.post(ctx, "pods", pods[i]).Error()
	})
}

// floorOfStart times the pods of a job alone, from the first request until the driver's watch has
// shown the last.
func (s *cluster) floorOfStart(ctx context.Context, writeMethod method, size int) (time.Duration, error) {
	c, err := s.newBareClient(ctx, writeMethod)
	if err != nil {
		return 0, err
	}
	pods, err := c.prepare(ctx, c.job("large", size, usualChips))
	if err != nil {
		return 0, err
	}
	took, err := timed(func() error {
		if err := c.createPods(ctx, pods); err != nil {
			return err
		}
		return c.awaitCreated(ctx, size)
	})
	if err != nil {
		return 0, err
	}
	return took, s.awaitIdle(ctx)
}

// findFloor tries each method twice, forwards and then backwards, because the cluster warms up and fills.
func (b *bench) findFloor(ctx context.Context) error {
	methods := []method{{"protobuf", 8}, {"json", 8}, {"protobuf", 32}, {"json", 32}, {"protobuf", 128}, {"json", 128}}
	size := b.scaled(384)
	best := map[method]time.Duration{}
	err := b.onCluster(ctx, func(ctx context.Context, s *cluster) error {
		for range 2 {
			for _, writeMethod := range methods {
				took, err := s.floorOfStart(ctx, writeMethod, size)
				if err != nil {
					return err
				}
				log.Printf("floor: %d pods as %s: %s", size, &writeMethod, took.Round(time.Millisecond))
				if before, tried := best[writeMethod]; !tried || took < before {
					best[writeMethod] = took
				}
			}
			slices.Reverse(methods)
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(methods, func(a, b method) int { return int(best[a] - best[b]) })
	var ranking []string
	for _, writeMethod := range methods {
		ranking = append(ranking, fmt.Sprintf("%s %s", &writeMethod, best[writeMethod].Round(time.Millisecond)))
	}
	b.floor = methods[0]
	b.report.notef("The floor is %s (encoding:requests in flight), the fastest for %d pods: %s.",
		&b.floor, size, strings.Join(ranking, ", "))
	return nil
}
