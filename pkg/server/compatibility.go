package server

import (
	"context"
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
func adaptToCluster(ctx context.Context, options *genericoptions.RecommendedOptions,
	cluster discovery.DiscoveryInterface) error {
	withoutPlugin := func(name string) func() {
		return func() { options.Admission.DefaultOffPlugins.Insert(name) }
	}
	withoutFairness := func() { options.Features.EnablePriorityAndFairness = false }
	for _, feature := range []struct {
		groupVersion, resource string
		switchOff              func()
	}{
		{"admissionregistration.k8s.io/v1", "mutatingadmissionpolicies", withoutPlugin(mutatingpolicy.PluginName)},
		{"admissionregistration.k8s.io/v1", "validatingadmissionpolicies", withoutPlugin(validatingpolicy.PluginName)},
		{"flowcontrol.apiserver.k8s.io/v1", "flowschemas", withoutFairness},
	} {
		served, err := serves(cluster, feature.groupVersion, feature.resource)
		if err != nil {
			return err
		}
		if !served {
			klog.FromContext(ctx).Info("The cluster lacks an API, so its feature is off",
				"groupVersion", feature.groupVersion, "resource", feature.resource)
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
	matches := func(candidate metav1.APIResource) bool { return candidate.Name == resource }
	return slices.ContainsFunc(served.APIResources, matches), nil
}

// clusterFeatures is what differs between the supported versions of Kubernetes.
type clusterFeatures struct {
	// fairQueuing is false before 1.20. Such a cluster answers everyone 429 once it has 200 writes in flight.
	fairQueuing bool
	// podTokens is false before 1.20, unless the cluster has been given an issuer.
	podTokens bool
	// nativeSidecars is true from 1.29.
	nativeSidecars bool
	// rootOnlyTokens is true before 1.19, where the kubelet gives a projected token the mode 0600 in every pod.
	rootOnlyTokens bool
}

func discoverFeatures(cluster discovery.DiscoveryInterface) (clusterFeatures, error) {
	// Discovery does not list fields, so some features follow from the version.
	info, err := cluster.ServerVersion()
	if err != nil {
		return clusterFeatures{}, fmt.Errorf("asking the cluster its version: %w", err)
	}
	running, parseErr := version.ParseGeneric(info.GitVersion)
	isAtLeast := func(minor uint) bool { return parseErr == nil && running.AtLeast(version.MajorMinor(1, minor)) }

	podTokens, err := serves(cluster, "v1", "serviceaccounts/token")
	if err != nil {
		return clusterFeatures{}, err
	}
	groups, err := cluster.ServerGroups()
	if err != nil {
		return clusterFeatures{}, fmt.Errorf("asking the cluster what it serves: %w", err)
	}
	isFlowControl := func(group metav1.APIGroup) bool { return group.Name == flowcontrolv1.GroupName }
	return clusterFeatures{
		fairQueuing:    slices.ContainsFunc(groups.Groups, isFlowControl),
		podTokens:      podTokens,
		nativeSidecars: isAtLeast(29),
		rootOnlyTokens: !isAtLeast(19),
	}, nil
}
