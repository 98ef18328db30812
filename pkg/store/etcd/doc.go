// Package etcd keeps jobs in etcd, which is either embedded in the server or external. It is not for use outside this
// module.
//
//	Location   says where the store is, and opens it                location.go, connect.go
//	Store      implements store.Interface with an etcd client       store.go, jobs.go, defragment.go
//	Embedded   runs etcd in this process, if its files are sound    embedded.go, preflight.go, verify.go, volume.go
//	Space      implements store.Space, and frees space              space.go, maintain.go
package etcd
