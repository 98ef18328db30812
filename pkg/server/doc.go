// Package server wires the store, the registry, the table cache and the controller into one aggregated API server. It
// is not for use outside this module.
//
// Run takes these steps:
//
//	Options.Complete, Validate   check the flags                                      options.go
//	openStore                    opens the back end                                   store.go, backend*.go
//	startCertificates            gets certificates for both listeners                 certificates.go
//	waitForGuard                 answers 503 until the store matches the cluster      store.go, unavailable.go
//	startMaintenance             frees space in the store, and takes snapshots        maintenance.go
//	Options.config               builds the Config, and opens the API's listener      config.go
//	Config.New                   installs the API, the agents' listener, controllers  server.go, background.go
//	Server.Run                   serves until the context ends                        server.go
package server
