// Package cluster keeps jobs in the cluster's own etcd, so that the server has no state. It is not for use outside this
// module.
//
// Each job is inside an envelope, which is a cluster-scoped custom resource. The two share only the resourceVersion, so
// the garbage collector and the namespace controller never act on an envelope. Every envelope has a finalizer, and
// still holds its job while it is terminating. One more envelope, the anchor, holds the store's identity.
//
//	envelope   is the resource, and client reaches it                envelope.go, client.go
//	Store      implements store.Interface                            store.go, entries.go, lock.go
//	           undoes a deletion, or completes one                   undelete.go, purge.go
//	Storage    serves the API with the library's store and cacher    storage.go
//	           keyValues lets that store use envelopes               keyvalues.go
//	           feed fills that cacher, and a barrier makes it fresh  feed.go, barrier.go
//	           monitor stops both if the store is replaced           monitor.go
package cluster
