package migrate

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// annotationReplicas keeps, on the stopped operator, how many replicas it had.
const annotationReplicas = v1.GroupName + "/replicas-before-migration"

func (m *migration) checkNPUOperator(ctx context.Context) error {
	policies, err := m.Dynamic.Resource(names.NPUClusterPolicies).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("looking for NPU Operator: %w", err)
	}
	for _, policy := range policies.Items {
		if managed, _, _ := unstructured.NestedBool(policy.Object, "spec", "trainer", "managed"); managed {
			return fmt.Errorf("NPU Operator manages Ascend Operator, and would bring it back. "+
				"Set spec.trainer.managed to false in the NPUClusterPolicy %q, "+
				"and in the Helm values that it comes from. "+
				"See first that this does not make NPU Operator delete the CRD, and with it every job",
				policy.GetName())
		}
	}
	return nil
}

// operator returns nil if there is none to stop or start.
func (m *migration) operator(ctx context.Context) (*appsv1.Deployment, error) {
	if m.Operator == NoOperator {
		return nil, nil
	}
	namespace, name, ok := strings.Cut(m.Operator, "/")
	if !ok {
		return nil, fmt.Errorf("--operator is %q; it must be NAMESPACE/NAME or %s", m.Operator, NoOperator)
	}
	operator, err := m.Kube.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("finding Ascend Operator (name its Deployment with --operator, "+
			"or give --operator=%s if there is none): %w", NoOperator, err)
	}
	return operator, nil
}

func (m *migration) checkOperator(ctx context.Context) error {
	_, err := m.operator(ctx)
	return err
}

// scale sets the replicas and the JSON value of annotationReplicas in one write.
func (m *migration) scale(ctx context.Context, operator *appsv1.Deployment, replicas int, annotation string) error {
	const format = `{"metadata":{"annotations":{%q:%s}},"spec":{"replicas":%d}}`
	patch := fmt.Appendf(nil, format, annotationReplicas, annotation, replicas)
	deployments := m.Kube.AppsV1().Deployments(operator.Namespace)
	_, err := deployments.Patch(ctx, operator.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (m *migration) stopOperator(ctx context.Context) error {
	operator, err := m.operator(ctx)
	if operator == nil {
		return err
	}
	if replicas := ptr.Deref(operator.Spec.Replicas, 1); replicas > 0 {
		if err := m.scale(ctx, operator, 0, fmt.Sprintf(`"%d"`, replicas)); err != nil {
			return err
		}
	}
	return m.waitFor(ctx, "Ascend Operator to stop", func(ctx context.Context) error {
		selector := metav1.FormatLabelSelector(operator.Spec.Selector)
		pods, err := m.Kube.CoreV1().Pods(operator.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
			// Many operators have the same selector, so the name must match too.
			if strings.HasPrefix(pod.Name, operator.Name+"-") && !ended {
				return fmt.Errorf("its pod %s is still there", pod.Name)
			}
		}
		return nil
	})
}

func (m *migration) startOperator(ctx context.Context) error {
	operator, err := m.operator(ctx)
	if operator == nil || ptr.Deref(operator.Spec.Replicas, 1) > 0 {
		return err
	}
	replicas, _ := strconv.Atoi(operator.Annotations[annotationReplicas])
	return m.scale(ctx, operator, max(replicas, 1), "null")
}
