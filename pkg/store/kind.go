package store

// Kind names a back end.
type Kind string

const (
	// Embedded is an etcd inside the server's process.
	Embedded Kind = "embedded"
	// External is an etcd that the administrator runs.
	External Kind = "external"
	// Cluster is the cluster's own etcd, reached through a private custom resource.
	Cluster Kind = "cluster"
)

// UnusableError says why a back end cannot be used until an administrator acts, and what to do.
type UnusableError string

func (u UnusableError) Error() string { return string(u) }
