package server

import (
	"context"

	"k8s.io/apiserver/pkg/registry/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
	"github.com/ascendjob/ascendjob-apiserver/registry/ascendjob"
)

// backend is a store that the server has opened.
type backend interface {
	store.Interface
	// repair is called again and again while the guard refuses the store.
	repair(ctx context.Context) error
	// serve is called once, when the guard has accepted the store.
	serve(ctx context.Context, storeGuard *guard.Guard) (servedStore, error)
	close()
}

// servedStore is what the API and the maintenance need of a back end.
type servedStore interface {
	store.Space
	Full() error
	UsedRatio() float64
	// maintain is called about once a second.
	maintain(ctx context.Context) error
	// checkVolume stops the server if a store that has a volume can no longer work on it.
	checkVolume()

	// applyTo applies the library's options to config, and returns how the registry reaches the store.
	applyTo(*genericserver.RecommendedConfig, *genericoptions.RecommendedOptions) (generic.RESTOptionsGetter, error)
	// requestGuard is the guard that each request goes through.
	requestGuard() ascendjob.Guard
}
