// Package move moves the jobs from one back end to another, while their pods run. It is not for use outside this
// module.
//
// An embedded etcd can be reached only from its own pod. So the servers read and write the stores, and the command
// only steers them through the state.Record:
//
//	the command      sets the stage "exporting", at which every server answers 503
//	the old server   freezes its store, writes the jobs into ConfigMaps, and sets the stage "exported"
//	the command      has the workload switched to the new back end
//	the new server   loads the jobs under a new identity, and makes that the cluster's store
//	the command      waits for the API, and cleans up
//
// Every step can be repeated, so the command and the servers can be killed at any moment. The old store keeps its jobs.
// One write to the record makes the new store the cluster's own, and until then the move can be abandoned.
package move
