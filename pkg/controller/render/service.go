package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
)

// ServiceName is the name of the leader's Service, or empty for a job without a leader.
func ServiceName(gang *layout.Gang) string {
	if leader := gang.Leader(); leader != nil {
		return layout.Replica{Role: leader}.Name()
	}
	return ""
}

// Service returns the leader's Service. It is not headless, because pods on the host network have
// no cluster DNS. An empty clusterIP lets the cluster choose one.
func (r Renderer) Service(clusterIP string) *corev1.Service {
	replica := layout.Replica{Role: r.gang.Leader()}
	service := &corev1.Service{
		ObjectMeta: r.objectMeta(replica.Name()),
		Spec: corev1.ServiceSpec{
			ClusterIP: clusterIP,
			Selector:  replicaLabels(r.gang.Job.Name, replica),
			Ports:     servicePorts(replica.Role),
		},
	}
	// A leader is often not ready until the Workers have joined it, and they join it through this
	// Service. MindIE's pods have no rendezvous, and its clients should reach only a ready pod.
	service.Spec.PublishNotReadyAddresses = !r.gang.MindIE()
	service.Labels = replicaLabels(r.gang.Job.Name, replica)
	return service
}

// servicePorts mirrors the leader's ports. A Service is stricter than a container: every port
// needs a name, and no number may appear twice.
func servicePorts(leader *layout.Role) []corev1.ServicePort {
	var ports []corev1.ServicePort
	for _, port := range leaderPorts(leader) {
		protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
		defaultName := fmt.Sprintf("%s-%d", strings.ToLower(string(protocol)), port.ContainerPort)
		next := corev1.ServicePort{
			Name:       cmp.Or(port.Name, defaultName),
			Protocol:   protocol,
			Port:       port.ContainerPort,
			TargetPort: intstr.FromInt32(port.ContainerPort),
		}
		duplicate := slices.IndexFunc(ports, func(p corev1.ServicePort) bool {
			return p.Port == next.Port && p.Protocol == protocol
		})
		if duplicate < 0 {
			ports = append(ports, next)
		} else if isRendezvousPort(port) {
			ports[duplicate] = next
		}
	}
	return ports
}
