package doctor

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// frontProxyConfigMap is where kube-apiserver publishes how aggregated servers can recognize it.
const frontProxyConfigMap = "extension-apiserver-authentication"

var (
	oldestKubernetes = version.MajorMinor(1, 17)
	// oldestForVolcano is the version that MindCluster's manual requires.
	oldestForVolcano = version.MajorMinor(1, 19)
)

func checkVersion(s *snapshot) []Finding {
	switch have, err := version.ParseGeneric(s.version); {
	case err != nil:
		return found(Unknown, fmt.Sprintf("the cluster gives its version as %q", s.version),
			fmt.Sprintf("Make sure that it is %s or later.", oldestKubernetes))
	case have.LessThan(oldestKubernetes):
		return found(Error, s.version+" is too old",
			fmt.Sprintf("Upgrade Kubernetes to %s or later.", oldestForVolcano))
	case have.LessThan(oldestForVolcano):
		return found(Warning, s.version+" is older than MindCluster's Volcano supports",
			fmt.Sprintf("Upgrade Kubernetes to %s or later.", oldestForVolcano))
	}
	return okf("%s", s.version)
}

func checkAggregation(s *snapshot) []Finding {
	if s.frontProxy.err != nil {
		return unknown(s.frontProxy.err)
	}
	if published := s.frontProxy.value; published == nil || published.Data["requestheader-client-ca-file"] == "" {
		return found(Error, "kube-apiserver is not set up to forward requests to other API servers",
			"Start it with --requestheader-client-ca-file, --proxy-client-cert-file, "+
				"--proxy-client-key-file and the other --requestheader flags.")
	}
	if s.apiServices.err != nil {
		return unknown(s.apiServices.err)
	}
	var down []string
	for _, service := range s.apiServices.value {
		if why := service.unavailableReason(); why != "" && !service.isForAscendJobs() {
			down = append(down, service.Name+": "+why)
		}
	}
	if len(down) > 0 {
		return found(Warning, "other aggregated APIs are down: "+firstFew(down),
			"Repair or delete those APIServices: they keep namespaces from being deleted. "+
				"If kube-apiserver cannot reach pods, it will not reach this server either.")
	}
	return okf("the aggregation layer is set up")
}

// condition is the part that all kinds of condition share.
type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (c condition) describe() string { return cmp.Or(c.Message, c.Reason, "no reason is given") }
