package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// tenantInterval keeps the other tenant's pods a small part of the load.
const tenantInterval = 100 * time.Millisecond

// fairness starts two small jobs once a tenth of a large job's pods exist: one beside it, and one in
// another namespace. Another tenant creates pods the whole time.
func (b *bench) fairness(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, _ int) error {
		crowded, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		apart, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		other, err := s.newOtherTenant(ctx)
		if err != nil {
			return err
		}

		var large, smallBeside, smallApart time.Duration
		group, running := errgroup.WithContext(ctx)
		largeIsDone := make(chan struct{})
		group.Go(func() (err error) {
			defer close(largeIsDone)
			large, err = crowded.start(running, crowded.job("large", b.pods, usualChips))
			return err
		})
		for ns, took := range map[*testNamespace]*time.Duration{crowded: &smallBeside, apart: &smallApart} {
			group.Go(func() (err error) {
				if err = crowded.awaitPodsOf(running, "large", max(b.pods/10, 1)); err == nil {
					*took, err = ns.start(running, ns.job("small", 2, usualChips))
				}
				return err
			})
		}
		group.Go(func() error { return other.createUntil(running, largeIsDone) })
		if err := group.Wait(); err != nil {
			return err
		}

		small := figure{row: "fairness", unit: seconds, target: timesFloor(0.1), floorIs: "the large job"}
		small.work = fmt.Sprintf("A two-pod job while %d pods are being made", b.pods)
		b.report.compare(small, smallApart.Seconds(), large.Seconds())
		small.work = "The same, in the large job's namespace"
		b.report.compare(small, smallBeside.Seconds(), large.Seconds())
		slowest := figure{row: "fairness", work: "A stranger's slowest pod create", unit: milliseconds}
		b.report.record(slowest, other.slowest.Seconds())
		throttled := figure{row: "fairness", work: "A stranger's creates answered 429", unit: items, target: never}
		b.report.record(throttled, float64(other.throttled))
		return nil
	})
}

// otherTenant is a ServiceAccount that has nothing to do with any job, and never retries.
type otherTenant struct {
	core      rest.Interface
	namespace string

	throttled int
	slowest   time.Duration
}

func (s *cluster) newOtherTenant(ctx context.Context) (*otherTenant, error) {
	namespace, err := s.newNamespace(ctx)
	if err != nil {
		return nil, err
	}
	_, err = s.kube.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "stranger"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "default"}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	accounts := s.kube.CoreV1().ServiceAccounts(namespace)
	token, err := accounts.CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(s.config)
	config.BearerToken = token.Status.Token
	client, err := newKubeClient(config, runtime.ContentTypeProtobuf)
	if err != nil {
		return nil, err
	}
	other := &otherTenant{core: client.CoreV1().RESTClient(), namespace: namespace}
	return other, poll(ctx, slowPoll, func() (bool, error) {
		if err := other.create(ctx); !apierrors.IsForbidden(err) {
			return true, err
		}
		return false, nil // The binding has not reached the authorizer.
	})
}

func (s *otherTenant) create(ctx context.Context) error {
	return s.core.Post().Namespace(s.namespace).Resource("pods").Body(unrelatedPod()).MaxRetries(0).Do(ctx).Error()
}

func (s *otherTenant) createUntil(ctx context.Context, done <-chan struct{}) error {
	tick := time.Tick(tenantInterval)
	for {
		took, err := timed(func() error { return s.create(ctx) })
		s.slowest = max(s.slowest, took)
		if apierrors.IsTooManyRequests(err) {
			s.throttled++
		} else if err != nil {
			return err
		}
		select {
		case <-done:
			return nil
		case <-tick:
		}
	}
}

// unrelatedPod is one of a small web service.
func unrelatedPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "web-",
			Labels:       map[string]string{"app": "web", "pod-template-hash": "6d4cf56db6"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "web", Image: "example.com/web:1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
			Env: []corev1.EnvVar{{Name: "LISTEN", Value: ":8080"}, {Name: "LOG_LEVEL", Value: "info"}},
		}}},
	}
}
