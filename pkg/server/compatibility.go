package server

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/discovery"
	clientfeatures "k8s.io/client-go/features"
	"k8s.io/klog/v2"
)

// adaptToCluster switches off the parts of the library that need an API which the cluster lacks.
// Left on, they would wait for it, and the server would never be ready.
func adaptToCluster(options *genericoptions.RecommendedOptions, cluster discovery.DiscoveryInterface) error {
	withoutPlugin := func(name string) func() {
		return func() { options.Admission.DefaultOffPlugins.Insert(name) }
	}
	for _, feature := range []struct {
		groupVersion, resource string
		switchOff              func()
	}{
		{"admissionregistration.k8s.io/v1", "mutatingadmissionpolicies", withoutPlugin(mutatingpolicy.PluginName)},
		{"admissionregistration.k8s.io/v1", "validatingadmissionpolicies", withoutPlugin(validatingpolicy.PluginName)},
		{"flowcontrol.apiserver.k8s.io/v1", "flowschemas", func() { options.Features.EnablePriorityAndFairness = false }},
	} {
		served, err := cluster.ServerResourcesForGroupVersion(feature.groupVersion)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("asking the cluster what it serves: %w", err)
		}
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == feature.resource }) {
			klog.InfoS("The cluster lacks an API, so its feature is off", "groupVersion", feature.groupVersion, "resource", feature.resource)
			feature.switchOff()
		}
	}
	return nil
}

// hasNativeSidecars goes by the version, since discovery does not tell of fields.
func hasNativeSidecars(cluster discovery.ServerVersionInterface) (bool, error) {
	info, err := cluster.ServerVersion()
	if err != nil {
		return false, fmt.Errorf("asking the cluster its version: %w", err)
	}
	running, err := version.ParseGeneric(info.GitVersion)
	return err == nil && running.AtLeast(version.MajorMinor(1, 29)), nil
}

// disableStreamingLists makes the library's informers list before they watch. The oldest clusters
// take a request for a streamed list as a plain watch, and the informer waits for ever.
func disableStreamingLists() {
	clientfeatures.ReplaceFeatureGates(withoutStreamingLists{clientfeatures.FeatureGates()})
}

type withoutStreamingLists struct{ clientfeatures.Gates }

func (g withoutStreamingLists) Enabled(feature clientfeatures.Feature) bool {
	return feature != clientfeatures.WatchListClient && g.Gates.Enabled(feature)
}
