// Package lifecycle decides what happens next to a job. It does no I/O: Decide turns what the controller has observed
// into the job's next status and a list of writes. It is not for use outside this module.
//
// A decision is a pipeline of stages, which starts in decide.go. A stage takes up to three arguments:
//
//   - The snapshot is what was observed. No stage changes it. A stage that replaces the gang returns a new one.
//   - The statusBuilder collects the next status and the events. Only its attemptTracker changes the attempt's state.
//   - The clock tells the time, and remembers the earliest deadline that a stage waits for.
//
// These calls of Decide lead from the failure of a pod to the new gang. One sync deletes the old pods, and a later one
// creates the new pods.
//
//	newSnapshot                sorts the pods by replica
//	reconcile
//	  recordHang               finds a hang in the supervisors' reports
//	  handlePodResults
//	    handleFailures         ends the attempt, as the job's failure policy says
//	      classifyFailure      says what happened to one pod
//	      rootCause            picks the failure that explains the others
//	  avoidNodes               counts the failure against its node
//	  replaceAndPlaceGang
//	    replaceGang            starts a new generation of pods
//	  reconcileSpec
//	    ensurePods             asks the gate, and creates the missing pods
//	      waitBeforeCreating   delays that until the old pods are gone, and for a back-off
//	  deleteOldPods            deletes the pods of earlier generations
//	accountForTime             adds the time since the last change to the totals
package lifecycle
