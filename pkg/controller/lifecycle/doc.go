// Package lifecycle decides what happens next to a job. It does no I/O: Decide turns what the controller has observed
// into the job's next status and a list of writes. It is not for use outside this module.
//
// A decision is a pipeline of stages, which reconcile in decide.go calls in order. A stage takes up to three arguments:
//
//   - The snapshot is what was observed. No stage changes it. A stage that replaces the gang returns a new one.
//   - The statusBuilder collects the next status and the events. Only its attemptTracker changes the attempt's state.
//   - The clock tells the time, and remembers the earliest deadline that a stage waits for.
//
// This is the path from the failure of a pod to the new gang:
//
//	newSnapshot           sorts the pods by replica                      snapshot.go, replicas.go
//	classifyFailure       says what happened to one pod                  classify.go, disruption.go
//	rootCause             picks the failure that explains the others     causes.go
//	handleFailures        ends the attempt, as the job's policy says     policy.go and the two policies
//	replaceGang           starts a new generation of pods                restart.go
//	deleteOldPods         deletes the pods of earlier generations        restart.go
//	waitBeforeCreating    waits until they are gone, and for a back-off  restart.go, backoff.go
//	ensurePods            asks the gate, and creates the missing pods    ensure.go
package lifecycle
