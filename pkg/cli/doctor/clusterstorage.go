package doctor

import (
	"context"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// storePriorityLevel is the name of both the PriorityLevelConfiguration and the FlowSchema of cluster storage.
const storePriorityLevel = "ascendjob-store"

// webhookConfiguration is a mutating or a validating one. The fields that are read here are the same in both.
type webhookConfiguration = registrationv1.ValidatingWebhookConfiguration

// usesClusterStorage also asks the workload, because a server that has never started has written no record.
func (s *snapshot) usesClusterStorage() bool {
	isOnCluster := func(w workload) bool { return w.storage == store.Cluster }
	return s.record.value.Storage == store.Cluster || slices.ContainsFunc(server.findIn(s.workloads.value), isOnCluster)
}

// readMissingFlowControl names the objects of the store's priority level that the cluster could have, but lacks.
func readMissingFlowControl(ctx context.Context, c clients) (missing []string, err error) {
	groups, err := c.discovery.ServerGroups()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == flowcontrolv1.GroupName })
	if i < 0 {
		return nil, nil
	}
	api := schema.GroupVersion{Group: flowcontrolv1.GroupName, Version: groups.Groups[i].PreferredVersion.Version}
	for _, resource := range []string{"prioritylevelconfigurations", "flowschemas"} {
		client := c.metadata.Resource(api.WithResource(resource))
		object := read(client.Get(ctx, storePriorityLevel, metav1.GetOptions{}))
		if object.err != nil {
			return nil, object.err
		}
		if object.value == nil {
			missing = append(missing, resource+"/"+storePriorityLevel)
		}
	}
	return missing, nil
}

func listWebhooks(ctx context.Context, c clients) (all []webhookConfiguration, err error) {
	for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
		some, err := listAs[webhookConfiguration](ctx, c, registrationv1.SchemeGroupVersion.WithResource(resource))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func checkClusterStorage(s *snapshot) []Finding {
	switch {
	case s.usesClusterStorage():
		return slices.Concat(s.checkEnvelopeCRD(), s.checkPriorityLevel(), s.checkWebhooks())
	case s.envelopeCRD.value != nil && s.record.err == nil && s.apiServices.err == nil && s.jobsAreUnknown():
		// The record is deleted with the server's namespace, but the envelopes are not.
		return found(Note, "the CRD "+names.EnvelopeCRD+" exists, and may hold the jobs of an earlier installation",
			"To have those jobs again, install with `--set storage=cluster`.")
	}
	return nil
}

func (s *snapshot) checkEnvelopeCRD() []Finding {
	const subject = "the CRD " + names.EnvelopeCRD
	switch crd := s.envelopeCRD.value; {
	case s.envelopeCRD.err != nil:
		return unknown(s.envelopeCRD.err)
	case crd == nil:
		advice := "Upgrade the chart with storage=cluster, or apply artifacts/clusterstore/store.yaml."
		if s.record.value.Storage == store.Cluster {
			advice += " If the server then reports an empty store, restore a backup."
		}
		return found(Error, subject+" does not exist", advice)
	case crd.DeletionTimestamp != nil:
		return found(Error, subject+" is being deleted, and only finalizers keep the jobs",
			"Do not remove the finalizers. To undo the deletion, uninstall and install again, "+
				"or run `"+names.Server+" accept-store --storage cluster`. "+
				"To delete all jobs for good, run `"+names.Server+" purge-store`.")
	}
	return okf("%s exists", subject)
}

func (s *snapshot) checkPriorityLevel() []Finding {
	if s.missingFlowControl.err != nil {
		return unknown(s.missingFlowControl.err)
	}
	if missing := s.missingFlowControl.value; len(missing) > 0 {
		return found(Warning,
			"the store has no priority level of its own, so many concurrent requests for jobs can time out; missing: "+
				firstFew(missing),
			"Upgrade the chart with flowControl.enabled=true, or apply artifacts/clusterstore/flowcontrol.yaml.")
	}
	return nil
}

func (s *snapshot) checkWebhooks() []Finding {
	if s.webhooks.err != nil {
		return unknown(s.webhooks.err)
	}
	var blocking []string
	for _, configuration := range s.webhooks.value {
		for _, webhook := range configuration.Webhooks {
			if canBlockEveryEnvelope(webhook) {
				blocking = append(blocking, webhook.Name+" in "+configuration.Name)
			}
		}
	}
	if len(blocking) == 0 {
		return nil
	}
	return found(Warning, "no job can be written while one of these webhooks is down: "+firstFew(blocking),
		"Exclude the API group "+names.EnvelopeGroup+" with the webhook's rules or matchConditions, "+
			"or set its failurePolicy to Ignore. A namespaceSelector does not exclude cluster-scoped objects.")
}

// canBlockEveryEnvelope leaves out a webhook that selects objects, because it may already exclude envelopes.
func canBlockEveryEnvelope(webhook registrationv1.ValidatingWebhook) bool {
	selector := ptr.Deref(webhook.ObjectSelector, metav1.LabelSelector{})
	selectsObjects := len(selector.MatchLabels)+len(selector.MatchExpressions)+len(webhook.MatchConditions) > 0
	return ptr.Deref(webhook.FailurePolicy, registrationv1.Fail) == registrationv1.Fail && !selectsObjects &&
		slices.ContainsFunc(webhook.Rules, matchesEnvelopeWrites)
}

// matchesEnvelopeWrites does not use the matcher of k8s.io/apiserver, because the plugin does not link that module.
func matchesEnvelopeWrites(rule registrationv1.RuleWithOperations) bool {
	return ptr.Deref(rule.Scope, registrationv1.AllScopes) != registrationv1.NamespacedScope &&
		containsAny(rule.Operations, "*", registrationv1.Create, registrationv1.Update, registrationv1.Delete) &&
		containsAny(rule.APIGroups, "*", names.Envelopes.Group) &&
		containsAny(rule.APIVersions, "*", names.Envelopes.Version) &&
		containsAny(rule.Resources, "*", "*/*", names.Envelopes.Resource, names.Envelopes.Resource+"/*")
}

func containsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}
