package workdir

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
)

// CheckAccess returns an error if the user may not submit a job with code. It creates nothing.
func CheckAccess(ctx context.Context, c *client.Client, jobName string) error {
	config, err := c.RESTConfig()
	if err != nil {
		return err
	}
	authorization, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	reviews := authorization.SelfSubjectAccessReviews()

	// The jobs come first, so that a user who may not submit any does not ask for access to Secrets.
	jobs := authorizationv1.ResourceAttributes{
		Namespace: c.Namespace, Group: v1.GroupName, Resource: "ascendjobs", Name: jobName,
	}
	denied, err := deniedVerbs(ctx, reviews, jobs, "create", "patch")
	if err != nil {
		return err
	}
	if denied != "" {
		return fmt.Errorf("you have no permission to %s ascendjobs in the namespace %q, which a job with code needs; "+
			"ask an administrator", denied, c.Namespace)
	}

	secrets := authorizationv1.ResourceAttributes{Namespace: c.Namespace, Resource: "secrets"}
	denied, err = deniedVerbs(ctx, reviews, secrets, "get", "create", "patch")
	if denied != "" {
		return fmt.Errorf("the job's code is stored in Secrets, but you have no permission to %s secrets in the "+
			"namespace %q; ask an administrator, or put the code on a volume or in the image", denied, c.Namespace)
	}
	return err
}

// deniedVerbs lists the verbs that the user may not use, with commas.
func deniedVerbs(
	ctx context.Context, reviews authorizationclient.SelfSubjectAccessReviewInterface,
	resource authorizationv1.ResourceAttributes, verbs ...string,
) (string, error) {
	var denied []string
	for _, verb := range verbs {
		resource.Verb = verb
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &resource
		review, err := reviews.Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return "", fmt.Errorf("checking your permissions on %s: %w", resource.Resource, err)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return strings.Join(denied, ", "), nil
}
