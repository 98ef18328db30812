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

// method is a way for the bare client to write.
type method struct {
	encoding string
	width    int
}

func (m *method) Type() string { return "ENCODING:WIDTH" }

func (m *method) String() string {
	if *m == (method{}) {
		return ""
	}
	return fmt.Sprintf("%s:%d", m.encoding, m.width)
}

func (m *method) Set(text string) error {
	encoding, number, _ := strings.Cut(text, ":")
	width, err := strconv.Atoi(number)
	if err != nil || width < 1 || contentTypes[encoding] == "" {
		return errors.New("it must be protobuf or json, a colon, and how many requests are in flight")
	}
	*m = method{encoding, width}
	return nil
}

// bareClient is the floor. It has advantages that no controller has: it is exempt from priority and
// fairness and from RBAC, renders its pods before the clock starts, and decodes no answers to them.
type bareClient struct {
	*stage
	core  rest.Interface
	width int
}

func (s *site) newBareClient(ctx context.Context, way method) (*bareClient, error) {
	client, err := clientSpeaking(s.config, contentTypes[way.encoding])
	if err != nil {
		return nil, err
	}
	st, err := s.newStage(ctx)
	return &bareClient{stage: st, core: client.CoreV1().RESTClient(), width: way.width}, err
}

func (c *bareClient) post(ctx context.Context, resource string, object runtime.Object) rest.Result {
	return c.core.Post().Namespace(c.namespace).Resource(resource).Body(object).Do(ctx)
}

// storeStandIn stores a job as a ConfigMap. What that owns is followed by the garbage collector, and
// by the implementation's watches, but the implementation has no job to act for.
func (c *bareClient) storeStandIn(ctx context.Context, job *v1.AscendJob) ([]metav1.OwnerReference, error) {
	text, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	standIn := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: job.Name}, Data: map[string]string{"job": string(text)}}
	if err := c.post(ctx, "configmaps", standIn).Into(standIn); err != nil {
		return nil, err
	}
	return []metav1.OwnerReference{*metav1.NewControllerRef(standIn, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}, nil
}

func rendererOf(job *v1.AscendJob) render.Renderer {
	return render.New(layout.Of(job), layout.DefaultSchedulers())
}

// renderPods returns the pods that our controller makes of a job.
func renderPods(job *v1.AscendJob) (pods []*corev1.Pod) {
	job = job.DeepCopy()
	job.UID = "00000000-0000-0000-0000-000000000000" // For its length: it is part of each pod.
	v1.SetObjectDefaults_AscendJob(job)
	renderer := rendererOf(job)
	for seat := range layout.Of(job).Replicas() {
		pods = append(pods, renderer.Pod(seat, render.PodOptions{LeaderIP: "10.96.100.100"}))
	}
	return pods
}

// prepare returns the pods of a job, owned by its stand-in.
func (c *bareClient) prepare(ctx context.Context, job *v1.AscendJob) ([]*corev1.Pod, error) {
	owners, err := c.storeStandIn(ctx, job)
	pods := renderPods(job)
	for _, pod := range pods {
		pod.OwnerReferences = owners
	}
	return pods, err
}

func (c *bareClient) createPods(ctx context.Context, pods []*corev1.Pod) error {
	return inParallel(ctx, len(pods), c.width, func(ctx context.Context, i int) error { return c.post(ctx, "pods", pods[i]).Error() })
}

// floorOfStart times the pods of a job alone, from the first request until the driver's watch has
// shown the last.
func (s *site) floorOfStart(ctx context.Context, way method, size int) (time.Duration, error) {
	c, err := s.newBareClient(ctx, way)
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
		return c.awaitMade(ctx, size)
	})
	if err != nil {
		return 0, err
	}
	return took, s.awaitCalm(ctx)
}

// findFloor tries each method twice, forwards and then backwards, because the cluster warms up and fills.
func (b *bench) findFloor(ctx context.Context) error {
	methods := []method{{"protobuf", 8}, {"json", 8}, {"protobuf", 32}, {"json", 32}, {"protobuf", 128}, {"json", 128}}
	size, best := b.scaled(384), map[method]time.Duration{}
	err := b.onSite(ctx, func(ctx context.Context, s *site) error {
		for range 2 {
			for _, way := range methods {
				took, err := s.floorOfStart(ctx, way, size)
				if err != nil {
					return err
				}
				log.Printf("floor: %d pods as %s: %s", size, &way, took.Round(time.Millisecond))
				if before, tried := best[way]; !tried || took < before {
					best[way] = took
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
	for _, way := range methods {
		ranking = append(ranking, fmt.Sprintf("%s %s", &way, best[way].Round(time.Millisecond)))
	}
	b.floor = methods[0]
	b.report.notef("The floor is %s (encoding:requests in flight), the fastest for %d pods: %s.", &b.floor, size, strings.Join(ranking, ", "))
	return nil
}
