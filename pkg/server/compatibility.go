package server

import (
	"fmt"
	"slices"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/discovery"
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
		served, err := serves(cluster, feature.groupVersion, feature.resource)
		if err != nil {
			return err
		}
		if !served {
			klog.InfoS("The cluster lacks an API, so its feature is off", "groupVersion", feature.groupVersion, "resource", feature.resource)
			feature.switchOff()
		}
	}
	return nil
}

func serves(cluster discovery.ServerResourcesInterface, groupVersion, resource string) (bool, error) {
	served, err := cluster.ServerResourcesForGroupVersion(groupVersion)
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("asking the cluster what it serves: %w", err)
	}
	return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }), nil
}

// queuesFairly is false of a cluster before 1.20, which answers everyone 429 once it has 200 writes in flight.
func queuesFairly(cluster discovery.ServerGroupsInterface) (bool, error) {
	groups, err := cluster.ServerGroups()
	if err != nil {
		return false, fmt.Errorf("asking the cluster what it serves: %w", err)
	}
	return slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == flowcontrolv1.GroupName }), nil
}

// issuesPodTokens is false of a cluster before 1.20 that has not been given an issuer.
func issuesPodTokens(cluster discovery.ServerResourcesInterface) (bool, error) {
	return serves(cluster, "v1", "serviceaccounts/token")
}

// hasNativeSidecars goes by the version, since discovery does not tell of fields.
func hasNativeSidecars(cluster discovery.ServerVersionInterface) (bool, error) {
	return isAtLeast(cluster, version.MajorMinor(1, 29))
}

// hasRootOnlyTokens is true where the kubelet gives a projected token the mode 0600 in every pod.
func hasRootOnlyTokens(cluster discovery.ServerVersionInterface) (bool, error) {
	recent, err := isAtLeast(cluster, version.MajorMinor(1, 19))
	return !recent, err
}

func isAtLeast(cluster discovery.ServerVersionInterface, least *version.Version) (bool, error) {
	info, err := cluster.ServerVersion()
	if err != nil {
		return false, fmt.Errorf("asking the cluster its version: %w", err)
	}
	running, err := version.ParseGeneric(info.GitVersion)
	return err == nil && running.AtLeast(least), nil
}
