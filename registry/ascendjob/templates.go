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
	maxCachedResults = 1024
	// resultTTL limits how long a result is cached, because an upgrade of the cluster can change it.
	resultTTL     = 10 * time.Minute
	dryRunTimeout = 5 * time.Second
)

// TemplateChecker has kube-apiserver validate pod templates, by a dry-run create of a PodTemplate. That way the rules
// are exactly those of the cluster's version.
//
// The strategy calls it. It is not an admission plug-in, because validating admission runs only if the strategy finds
// no error, and a user must get the errors of a job and of its templates in one response.
type TemplateChecker struct {
	client  coreclient.PodTemplateInterface
	results *cache.LRUExpireCache
}

// NewTemplateChecker returns a checker. The client is for the server's own namespace.
func NewTemplateChecker(client coreclient.PodTemplateInterface) *TemplateChecker {
	return &TemplateChecker{client: client, results: cache.NewLRUExpireCache(maxCachedResults)}
}

// Check returns kube-apiserver's validation errors for the field "template" under parent. An error means that the
// template could not be validated.
func (c *TemplateChecker) Check(ctx context.Context, template *corev1.PodTemplateSpec,
	parent *field.Path) (field.ErrorList, error) {
	if errs := validateKeys(template, parent.Child("template")); len(errs) >= maxCauses {
		return errs, nil // The cluster would take seconds to report thousands of these.
	}
	encoded, err := template.Marshal()
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(encoded)
	causes, ok := c.results.Get(key)
	if !ok {
		if causes, err = c.dryRun(ctx, template); err != nil {
			return nil, err
		}
		c.results.Add(key, causes, resultTTL)
	}

	var errs field.ErrorList
	for _, cause := range causes.([]metav1.StatusCause) {
		kind := field.ErrorType(cause.Type)
		// The message starts with the name of its type, which field.Error puts back.
		detail := strings.TrimPrefix(strings.TrimPrefix(cause.Message, kind.String()), ": ")
		errs = append(errs, &field.Error{
			Type:     kind,
			Field:    parent.String() + "." + withMetadata(cause.Field),
			BadValue: field.OmitValueType{},
			Detail:   detail,
		})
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

func (c *TemplateChecker) dryRun(ctx context.Context, template *corev1.PodTemplateSpec) ([]metav1.StatusCause, error) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	object := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{GenerateName: "ascendjob-check-"}, Template: *template}
	_, err := c.client.Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})

	var statusErr *apierrors.StatusError
	if !apierrors.IsInvalid(err) || !errors.As(err, &statusErr) || statusErr.ErrStatus.Details == nil {
		return nil, err
	}
	var causes []metav1.StatusCause
	for _, cause := range statusErr.ErrStatus.Details.Causes {
		if strings.HasPrefix(cause.Field, "template.") && len(causes) < maxCauses {
			causes = append(causes, shortCause(cause))
		}
	}
	if len(causes) == 0 {
		return nil, err // An admission policy rejects the PodTemplate object, not the user's template.
	}
	return causes, nil
}

// withMetadata corrects a path from kube-apiserver, which omits "metadata" from the paths in a template.
func withMetadata(path string) string {
	for _, name := range []string{"labels", "annotations"} {
		if rest, ok := strings.CutPrefix(path, "template."+name); ok {
			return "template.metadata." + name + rest
		}
	}
	return path
}
