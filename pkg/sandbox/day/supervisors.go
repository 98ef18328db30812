package day

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// agentSettings is the ConfigMap in which the server publishes its CA for agents.
const agentSettings = "ranktable-agent"

// Supervise reports for the pods of the day's jobs until ctx ends. Without reports, the controller would withdraw the
// hang, and count the jobs' time as unknown.
func (d *Day) Supervise(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, s := range stories {
			if err := d.reportOn(ctx, s); err != nil {
				// The server may be restarting. The next round connects again.
				klog.FromContext(ctx).V(1).Info("Failed to report", "job", klog.KRef(s.team, s.name), "err", err)
			}
		}
	}, heartbeat.MaxInterval)
}

// reportOn sends one report for each running pod of a job.
func (d *Day) reportOn(ctx context.Context, s *story) error {
	ofJob := labels.Set{LabelSimulated: "true", ascend.LabelJobName: s.name}
	pods, err := d.Kube.CoreV1().Pods(s.team).List(ctx, metav1.ListOptions{LabelSelector: ofJob.String()})
	if err != nil {
		return err
	}
	var errs []error
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			errs = append(errs, d.supervisors.send(ctx, pod, s.report(pod, time.Since(d.end))))
		}
	}
	return errors.Join(errs...)
}

// report is what a pod's supervisor says, some time after the day's end.
func (s *story) report(pod *corev1.Pod, elapsed time.Duration) heartbeat.Report {
	now := -ago(elapsed)
	ageOf := func(at ago) heartbeat.Millis { return heartbeat.MillisOf(time.Duration(at - now)) }
	attempt := int(ascend.Version(pod))
	report := heartbeat.Report{Attempt: int32(attempt), Phase: heartbeat.Running, Age: ageOf(s.runningSince(attempt))}
	lastStep := now
	if since, rank := s.hang(attempt); since != 0 {
		lastStep = since
		report.Frozen = pod.Name == s.pod(rank)
	}
	step := max(s.stepAt(lastStep), 1)
	report.Steps = &heartbeat.Steps{
		Age: ageOf(lastStep), Step: step, Total: s.totalSteps(),
		Remaining: heartbeat.MillisOf(time.Duration(s.totalSteps()-step) * stepTime),
	}
	return report
}

// supervisors has a connection to the server for each pod. It ignores directives, so no job restarts in place.
type supervisors struct {
	kube    kubernetes.Interface
	address string
	// connections maps the UID of a pod to an io.ReadWriteCloser.
	connections sync.Map
}

func (s *supervisors) send(ctx context.Context, pod *corev1.Pod, report heartbeat.Report) error {
	connection, found := s.connections.Load(pod.UID)
	if !found {
		opened, err := s.connect(ctx, pod)
		if err != nil {
			return fmt.Errorf("connecting the supervisor of pod %s: %w", pod.Name, err)
		}
		connection = opened
		s.connections.Store(pod.UID, opened)
		go func() {
			_, _ = io.Copy(io.Discard, opened) // It ends when the pod is gone, or the server stops.
			_ = opened.Close()
			s.connections.Delete(pod.UID)
		}()
	}
	return json.NewEncoder(connection.(io.Writer)).Encode(report)
}

func (s *supervisors) connect(ctx context.Context, pod *corev1.Pod) (io.ReadWriteCloser, error) {
	settings, err := s.kube.CoreV1().ConfigMaps(names.DefaultNamespace).Get(ctx, agentSettings, get)
	if err != nil {
		return nil, err
	}
	server, err := endpoint.New(endpoint.Options{Servers: s.address, CA: settings.Data[tablefile.EnvCA]})
	if err != nil {
		return nil, err
	}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{tablefile.Audience},
		BoundObjectRef: &authenticationv1.BoundObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	accounts := s.kube.CoreV1().ServiceAccounts(pod.Namespace)
	if token, err = accounts.CreateToken(ctx, pod.Spec.ServiceAccountName, token, create); err != nil {
		return nil, err
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+s.address+heartbeat.Path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token.Status.Token)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", heartbeat.Protocol)
	response, err := (&http.Transport{TLSClientConfig: server.TLS}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	connection, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		text := endpoint.ReadText(response.Body)
		return nil, errors.Join(fmt.Errorf("the server answered %s: %s", response.Status, text), response.Body.Close())
	}
	return connection, nil
}
