package doctor

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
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

func (a apiService) isForAscendJobs() bool {
	return a.Name == names.APIService && a.Spec.Service != nil
}

func (a apiService) unavailableReason() string {
	for _, condition := range a.Status.Conditions {
		if condition.Type == "Available" && condition.Status != string(metav1.ConditionTrue) {
			return condition.describe()
		}
	}
	return ""
}

// serverAPIService returns the APIService that sends AscendJobs to a server, or nil.
func (s *snapshot) serverAPIService() *apiService {
	if i := slices.IndexFunc(s.apiServices.value, apiService.isForAscendJobs); i >= 0 {
		return &s.apiServices.value[i]
	}
	return nil
}

func checkAPIService(s *snapshot) []Finding {
	const name = "the APIService " + names.APIService
	adviceCheckServer := "See the checks of the server below, and its log in the namespace " + s.namespace + ". " +
		"Until the server is back, no namespace can finish deleting."
	switch registered := s.serverAPIService(); {
	case s.apiServices.err != nil:
		return unknown(s.apiServices.err)
	case registered == nil && s.crd.value.Exists:
		return found(Note, "this server is not registered", "A migration registers it.")
	case registered == nil:
		return found(Note, "this server is not registered", "Install it when no check reports an error.")
	case registered.unavailableReason() != "":
		return found(Error, name+" is not available: "+registered.unavailableReason(), adviceCheckServer)
	case apierrors.IsForbidden(s.servingErr):
		return unknown(s.servingErr)
	case s.servingErr != nil: // Available is true even if kube-apiserver does not trust the certificate.
		return found(Error, name+" is available, but listing jobs fails: "+s.servingErr.Error(), adviceCheckServer)
	}
	return okf("%s answers, from the namespace %s", name, s.namespace)
}

// isOnStandby reports whether the server is expected not to serve: before a migration, or after one was reverted.
func (s *snapshot) isOnStandby() bool {
	record := s.record.value
	return record.Unavailable != "" && s.crd.value.Served && s.apiServices.err == nil && s.serverAPIService() == nil &&
		(record.Migration == "" || record.Migration == state.Reverted)
}

func checkServer(s *snapshot) []Finding {
	if s.workloads.err != nil {
		return unknown(s.workloads.err)
	}
	workloads := server.findIn(s.workloads.value)
	switch {
	case len(workloads) > 0 && s.isOnStandby():
		return found(Note, "the server is not ready for as long as the CRD has the jobs: "+workloads[0].String(),
			"See the check of the store.")
	case len(workloads) > 0:
		return readiness(workloads, Error)
	case s.serverAPIService() == nil:
		return nil
	case s.servingErr == nil:
		return found(Note, "the server answers, but is not a Deployment or StatefulSet of this cluster",
			"Make sure that something restarts it if it exits.")
	}
	return found(Error, "the server is registered, but has no Deployment or StatefulSet",
		"Install it again with its existing data. "+
			"If it is gone permanently, delete the APIService "+names.APIService+".")
}

func checkController(s *snapshot) []Finding {
	if !s.controllerOff {
		return nil
	}
	return found(Error, names.ControllerOffWarning,
		"When the repair is done, remove the flag, or set the chart's value controller.enabled to true.")
}

func checkStore(s *snapshot) []Finding {
	record := s.record.value
	registered := s.serverAPIService() != nil
	switch err := cmp.Or(s.record.err, s.apiServices.err); {
	case s.isOnStandby() && record.Migration == "":
		return found(Note, "the server waits for the CRD's jobs", "To move them, "+adviceDryRun+".")
	case record.Unavailable != "" && !s.isOnStandby():
		return found(Error, "the server refuses its store", record.Unavailable)
	case err != nil:
		return unknown(err)
	case record.Migration == state.Reverted:
		return found(Note, "the jobs have been moved back to the CRD",
			"Uninstall the server, or to move them again, "+adviceDryRun+".")
	case record.Moving() || record.Moved():
		return found(Warning, fmt.Sprintf("a move to the %s back end is unfinished", record.Move.To),
			fmt.Sprintf("Unless it is still running, run `%s move-store --to %s` again.", names.Server, record.Move.To))
	case record.Migration != "":
		return found(Warning, fmt.Sprintf("a migration is unfinished, at the step %q", record.Migration),
			"Unless it is still running, run `"+names.Server+" migrate` again, with the same flags.")
	case record.ID != "" && registered:
		return okf("the cluster knows the store %s, and the server has not refused it", describeStore(record))
	case record.ID != "":
		return found(Note, "the cluster knows the store "+describeStore(record)+" of a server that is not registered",
			adviceToReinstall(record.Storage))
	case registered:
		configMap := s.namespace + "/" + state.RecordName
		return found(Warning,
			"there is no ConfigMap "+configMap+", so the server cannot detect an empty store",
			"The server writes it when it starts. Read its log, and take a backup.")
	}
	return nil
}

func describeStore(record state.Record) string {
	if record.Storage == "" {
		return record.ID
	}
	return fmt.Sprintf("%s (back end: %s)", record.ID, record.Storage)
}

func adviceToReinstall(storage store.Kind) string {
	if storage == store.Cluster {
		return "Install the server with `--set storage=cluster`: it refuses any other store."
	}
	return "Install the server on that store's volume or etcd: it refuses any other."
}
