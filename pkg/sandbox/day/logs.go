package day

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
)

// simulatedMark starts every line that a pod is said to have printed.
const simulatedMark = "[simulated] "

// writeLogs adds logs to the evidence that the controller has kept. A simulated pod has no log to read.
func (d *Day) writeLogs(ctx context.Context, s *story, job *v1.AscendJob) error {
	if len(job.Status.Attempts) == 0 {
		return nil
	}
	configMaps := d.Kube.CoreV1().ConfigMaps(s.team)
	configMap, err := configMaps.Get(ctx, archive.Name(job), get)
	if err != nil {
		return err
	}
	entries, err := archive.Read(job, configMap)
	if err != nil {
		return err
	}
	for number, record := range job.Status.Attempts {
		entry := entries.Find(record.Number)
		if entry == nil {
			return fmt.Errorf("attempt %d has no evidence", record.Number)
		}
		entry.EndTime = record.EndTime
		if record.Cause.Type != v1.CauseNodeLost { // Nobody can read a log on a lost node.
			entry.LogProblem = ""
			entry.SetLog(s.log(number))
		}
	}
	next := entries.ConfigMap(job)
	next.ResourceVersion = configMap.ResourceVersion
	_, err = configMaps.Update(ctx, next, metav1.UpdateOptions{})
	return err
}

// log returns the last lines of an attempt.
func (s *story) log(attempt int) []byte {
	const lines = 8
	i := s.incidents()[attempt]
	hungSince, _ := s.hang(attempt)
	last := s.stepAt(max(i.at, hungSince))
	var log bytes.Buffer
	for step := max(last-lines, 0) + 1; step <= last; step++ {
		loss := 1.7 + 900/float64(step+100) + float64(step*37%19)/1000
		fmt.Fprintf(&log, "%sstep %d/%d | loss %.3f | %.1f s per step\n",
			simulatedMark, step, s.totalSteps(), loss, stepTime.Seconds())
	}
	if i.lastWords != "" {
		log.WriteString(simulatedMark + i.lastWords + "\n")
	}
	return log.Bytes()
}

// deleteEvidenceEvents deletes the events that say that the logs could not be read.
func (d *Day) deleteEvidenceEvents(ctx context.Context) error {
	var errs []error
	notKept := metav1.ListOptions{FieldSelector: "reason=" + archive.ReasonNotKept}
	for team := range teams() {
		errs = append(errs, d.Kube.CoreV1().Events(team).DeleteCollection(ctx, metav1.DeleteOptions{}, notKept))
	}
	return errors.Join(errs...)
}
