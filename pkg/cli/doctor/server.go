package doctor

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

var server = component{workloads: []string{names.Server}, images: []string{names.Server}}

type apiService struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// Service is nil where kube-apiserver serves the group itself, as it does a CRD's.
		Service               *serviceReference `json:"service"`
		CABundle              []byte            `json:"caBundle"`
		InsecureSkipTLSVerify bool              `json:"insecureSkipTLSVerify"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (a apiService) isOurs() bool { return a.Name == names.APIService && a.Spec.Service != nil }

func (a apiService) whyUnavailable() string {
	for _, condition := range a.Status.Conditions {
		if condition.Type == "Available" && condition.Status != string(metav1.ConditionTrue) {
			return condition.words()
		}
	}
	return ""
}

// registration returns the APIService that sends AscendJobs to a server, or nil.
func (s *survey) registration() *apiService {
	if i := slices.IndexFunc(s.apiServices.value, apiService.isOurs); i >= 0 {
		return &s.apiServices.value[i]
	}
	return nil
}

func checkAPIService(s *survey) []Finding {
	const name = "the APIService " + names.APIService
	lookAtServer := fmt.Sprintf("See the checks of the server below, and its log in the namespace %s. Until it is back, no namespace finishes deleting.", s.namespace)
	switch ours := s.registration(); {
	case s.apiServices.err != nil:
		return unknown(s.apiServices.err)
	case ours == nil && s.crd.value.Exists:
		return found(Note, "this server is not registered", "A migration registers it.")
	case ours == nil:
		return found(Note, "this server is not registered", "Install it once nothing here is an error.")
	case ours.whyUnavailable() != "":
		return found(Error, name+" is not available: "+ours.whyUnavailable(), lookAtServer)
	case apierrors.IsForbidden(s.serving):
		return unknown(s.serving)
	case s.serving != nil: // Available is true even if kube-apiserver does not trust the certificate.
		return found(Error, name+" is available, but listing jobs fails: "+s.serving.Error(), lookAtServer)
	}
	return okf("%s answers, from the namespace %s", name, s.namespace)
}

// standsBy is true of a server that rightly refuses to serve, before a migration or after going back.
func (s *survey) standsBy() bool {
	record := s.record.value
	return record.Refusal != "" && s.crd.value.Served && s.apiServices.err == nil && s.registration() == nil &&
		(record.Migration == "" || record.Migration == state.Reverted)
}

func checkServer(s *survey) []Finding {
	if s.workloads.err != nil {
		return unknown(s.workloads.err)
	}
	if workloads := server.among(s.workloads.value); len(workloads) > 0 && s.standsBy() {
		return found(Note, "the server is not ready for as long as the CRD has the jobs: "+workloads[0].String(), "See the check of the store.")
	} else if len(workloads) > 0 {
		return readiness(workloads, Error)
	}
	switch {
	case s.registration() == nil:
		return nil
	case s.serving == nil:
		return found(Note, "the server answers, but is no Deployment or StatefulSet of this cluster", "See to it that something starts it again if it ends.")
	}
	return found(Error, "the server is registered, but has no Deployment or StatefulSet",
		"Install it again on its data. If it is gone for good, delete the APIService "+names.APIService+".")
}

func checkController(s *survey) []Finding {
	if !s.controllerOff {
		return nil
	}
	return found(Error, names.ControllerOffWarning, "When the repair is done, remove the flag, or set the chart's value controller.enabled to true.")
}

func checkStore(s *survey) []Finding {
	record, registered := s.record.value, s.registration() != nil
	switch err := cmp.Or(s.record.err, s.apiServices.err); {
	case s.standsBy() && record.Migration == "":
		return found(Note, "the server waits for the CRD's jobs", "To move them, "+tryMigration+".")
	case record.Refusal != "" && !s.standsBy():
		return found(Error, "the server refuses its store", record.Refusal)
	case err != nil:
		return unknown(err)
	case record.Migration == state.Reverted:
		return found(Note, "the jobs have been moved back to the CRD", "Uninstall the server, or to move them again, "+tryMigration+".")
	case record.Migration != "":
		return found(Warning, fmt.Sprintf("a migration is unfinished, at the step %q", record.Migration), "Unless it is still running, run `"+names.Server+" migrate` again, with the same flags.")
	case record.ID != "" && registered:
		return okf("the cluster knows the store %s, and the server has not refused it", record.ID)
	case record.ID != "":
		return found(Note, "the cluster knows the store "+record.ID+" of a server that is not registered", "Install the server on that store's volume or etcd: it refuses any other.")
	case registered:
		return found(Warning, fmt.Sprintf("there is no ConfigMap %s/%s, so the server could not tell if it were given an empty store", s.namespace, state.RecordName),
			"The server writes it when it starts. Read its log, and take a backup.")
	}
	return nil
}
