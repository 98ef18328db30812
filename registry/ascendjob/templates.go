package ascendjob

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation/field"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	verdictsKept = 1024
	// verdictLifetime lets an upgrade of the cluster change a verdict.
	verdictLifetime = 10 * time.Minute
	checkTimeout    = 5 * time.Second
)

// TemplateChecker has the cluster's own validator judge pod templates, by a dry-run create of a
// PodTemplate. That way the rules are exactly those of the cluster's version.
type TemplateChecker struct {
	client   coreclient.PodTemplateInterface
	verdicts *cache.LRUExpireCache
}

// NewTemplateChecker returns a checker that uses a client for our own namespace.
func NewTemplateChecker(client coreclient.PodTemplateInterface) *TemplateChecker {
	return &TemplateChecker{client: client, verdicts: cache.NewLRUExpireCache(verdictsKept)}
}

// Check returns what the cluster finds wrong with the field "template" under parent. An error
// means that the cluster gave no verdict.
func (c *TemplateChecker) Check(ctx context.Context, template *corev1.PodTemplateSpec, parent *field.Path) (field.ErrorList, error) {
	if errs := validateKeys(template, parent.Child("template")); len(errs) >= maxCauses {
		return errs, nil // The cluster would take seconds to report thousands of these.
	}
	encoded, err := template.Marshal()
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(encoded)
	verdict, ok := c.verdicts.Get(key)
	if !ok {
		if verdict, err = c.ask(ctx, template); err != nil {
			return nil, err
		}
		c.verdicts.Add(key, verdict, verdictLifetime)
	}

	var errs field.ErrorList
	for _, cause := range verdict.([]metav1.StatusCause) {
		kind := field.ErrorType(cause.Type)
		// The message starts with the name of its type, which field.Error puts back.
		detail := strings.TrimPrefix(strings.TrimPrefix(cause.Message, kind.String()), ": ")
		errs = append(errs, &field.Error{Type: kind, Field: parent.String() + "." + rerooted(cause.Field), BadValue: field.OmitValueType{}, Detail: detail})
	}
	return errs, nil
}

func validateKeys(template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	return slices.Concat(
		metavalidation.ValidateLabels(template.Labels, path.Child("metadata", "labels")),
		apivalidation.ValidateAnnotations(template.Annotations, path.Child("metadata", "annotations")),
		metavalidation.ValidateLabels(template.Spec.NodeSelector, path.Child("spec", "nodeSelector")),
	)
}

func (c *TemplateChecker) ask(ctx context.Context, template *corev1.PodTemplateSpec) ([]metav1.StatusCause, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	probe := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{GenerateName: "ascendjob-check-"}, Template: *template}
	_, err := c.client.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})

	var refusal *apierrors.StatusError
	if !apierrors.IsInvalid(err) || !errors.As(err, &refusal) || refusal.ErrStatus.Details == nil {
		return nil, err
	}
	var causes []metav1.StatusCause
	for _, cause := range refusal.ErrStatus.Details.Causes {
		if strings.HasPrefix(cause.Field, "template.") && len(causes) < maxCauses {
			causes = append(causes, shortCause(cause))
		}
	}
	if len(causes) == 0 {
		return nil, err // A policy objects to the probe, not to the user's template.
	}
	return causes, nil
}

// rerooted corrects the validator, which leaves "metadata" out of a template's paths.
func rerooted(path string) string {
	for _, name := range []string{"labels", "annotations"} {
		if rest, ok := strings.CutPrefix(path, "template."+name); ok {
			return "template.metadata." + name + rest
		}
	}
	return path
}
