package kube

import clientfeatures "k8s.io/client-go/features"

// DisableStreamingLists makes every informer of the process list before it watches. The oldest clusters take a request
// for a streamed list as a plain watch, and the informer would wait for ever. Package informers also needs its own
// list function to be called.
func DisableStreamingLists() {
	clientfeatures.ReplaceFeatureGates(withoutStreamingLists{clientfeatures.FeatureGates()})
}

type withoutStreamingLists struct{ clientfeatures.Gates }

func (g withoutStreamingLists) Enabled(feature clientfeatures.Feature) bool {
	return feature != clientfeatures.WatchListClient && g.Gates.Enabled(feature)
}
