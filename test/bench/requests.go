package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	driversSchema = regexp.MustCompile(`flow_schema="(exempt|probes)"`)
	writingVerb   = regexp.MustCompile(`verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"`)
	// A Lease is renewed whether or not there is work, and a review stores nothing.
	notAWrite = regexp.MustCompile(`resource="(leases|\w+reviews)"`)
)

// settledRequests counts the implementation's requests, of every kind, after its writes have stopped, because
// events are sent late. It counts all that kube-apiserver has put through priority and fairness.
// The driver, kube-apiserver itself and a sandbox's controller manager are exempt from that.
func (s *cluster) settledRequests(ctx context.Context) (float64, error) {
	// Requests never stop on cluster storage, where the server renews its Lease and reads the store's identity.
	if _, err := s.settledWrites(ctx); err != nil {
		return 0, err
	}
	return s.sumOf(ctx, "apiserver_flowcontrol_dispatched_requests_total", func(labels string) bool {
		return !driversSchema.MatchString(labels)
	})
}

// serverRequests counts the server's finished requests to kube-apiserver, except its watches.
type serverRequests struct{ tokenReviews, accessReviews, lease, other float64 }

// serverRequests reads all its counts from one page. kube-apiserver's counter by resource does not tell clients apart,
// but only the server asks for reviews.
func (s *cluster) serverRequests(ctx context.Context) (counts serverRequests, err error) {
	page, err := s.metricsPage(ctx)
	if err != nil {
		return counts, err
	}
	sum := func(counter string, label string) float64 {
		value, sumErr := page.sumOf(counter, func(labels string) bool {
			return strings.Contains(labels, label) && !driversSchema.MatchString(labels) &&
				!strings.Contains(labels, `type="watch"`)
		})
		err = cmp.Or(err, sumErr)
		return value
	}
	const byResource, bySchema = "apiserver_request_total", "apiserver_flowcontrol_request_execution_seconds_count"
	counts.tokenReviews = sum(byResource, `resource="tokenreviews"`)
	counts.accessReviews = sum(byResource, `resource="subjectaccessreviews"`)
	counts.lease = sum(bySchema, `flow_schema="ascendjob-lease"`)
	counts.other = sum(bySchema, "") - counts.tokenReviews - counts.accessReviews - counts.lease
	return counts, err
}

func (s *cluster) settledWrites(ctx context.Context) (float64, error) {
	return awaitSteady(ctx, time.Second, 0, func() (float64, error) { return s.writes(ctx) })
}

// writes counts the writes of every client.
func (s *cluster) writes(ctx context.Context) (float64, error) {
	return s.sumOf(ctx, "apiserver_request_total", func(labels string) bool {
		return writingVerb.MatchString(labels) && !notAWrite.MatchString(labels)
	})
}

// controlPlaneCPU is the CPU time of kube-apiserver, in seconds.
func (s *cluster) controlPlaneCPU(ctx context.Context) (float64, error) {
	return s.sumOf(ctx, "process_cpu_seconds_total", func(string) bool { return true })
}

func (s *cluster) sumOf(ctx context.Context, counter string, counts func(labels string) bool) (float64, error) {
	page, err := s.metricsPage(ctx)
	if err != nil {
		return 0, err
	}
	return page.sumOf(counter, counts)
}

// metricsPage has kube-apiserver's metrics.
type metricsPage []byte

func (s *cluster) metricsPage(ctx context.Context) (metricsPage, error) {
	return s.kube.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
}

// sumOf adds up some series of one counter.
func (page metricsPage) sumOf(counter string, counts func(labels string) bool) (sum float64, err error) {
	found := false
	for line := range strings.Lines(string(page)) {
		series, ok := strings.CutPrefix(line, counter+"{")
		if value, unlabelled := strings.CutPrefix(line, counter+" "); unlabelled {
			series = "} " + value
			ok = true
		}
		found = found || ok
		if labels, text, _ := strings.Cut(series, "} "); ok && counts(labels) {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	if !found {
		return 0, fmt.Errorf("kube-apiserver has no metric %s", counter)
	}
	return sum, nil
}
