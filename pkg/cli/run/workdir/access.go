package workdir

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
)

// CheckAccess returns an error if the user may not call Store or Share. It creates nothing.
func CheckAccess(ctx context.Context, c *client.Client) error {
	config, err := c.RESTConfig()
	if err != nil {
		return err
	}
	authorization, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	var denied []string
	for _, verb := range []string{"get", "create", "patch"} {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: c.Namespace, Verb: verb, Resource: "secrets",
		}
		review, err := authorization.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("checking your permissions on Secrets: %w", err)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	if len(denied) > 0 {
		return fmt.Errorf("the job's code is stored in Secrets, but you have no permission to %s secrets in the "+
			"namespace %q; ask an administrator, or put the code on a volume or in the image",
			strings.Join(denied, ", "), c.Namespace)
	}
	return nil
}
