package delivery

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

const (
	// maxReviews is how many reviews kube-apiserver is asked for at once.
	maxReviews    = 16
	reviewTimeout = 20 * time.Second
	reviewsKept   = 1 << 17
	// reviewLifetime can be long, because each request also looks for the pod in the cache.
	reviewLifetime = 20 * time.Minute
)

// podIdentity is who a token belongs to.
type podIdentity struct {
	namespace string
	uid       types.UID
}

// tokenError says why a token is rejected. Its message is safe to send to the client.
type tokenError struct{ message string }

func (b tokenError) Error() string { return b.message }

// tokenReviewer identifies pods by their tokens. It does not use the token cache of k8s.io/apiserver, whose entries can
// outlive a token.
type tokenReviewer struct {
	client   authenticationclient.TokenReviewInterface
	slots    chan struct{}
	reviewed *cache.LRUExpireCache
}

func newTokenReviewer(client authenticationclient.TokenReviewInterface) *tokenReviewer {
	return &tokenReviewer{
		client:   client,
		slots:    make(chan struct{}, maxReviews),
		reviewed: cache.NewLRUExpireCache(reviewsKept),
	}
}

func (t *tokenReviewer) identify(ctx context.Context, token string) (podIdentity, error) {
	expiry, err := unverifiedExpiry(token)
	if err != nil {
		return podIdentity{}, err
	}
	key := sha256.Sum256([]byte(token))
	if pod, ok := t.reviewed.Get(key); ok {
		return pod.(podIdentity), nil
	}
	pod, err := t.review(ctx, token)
	if err == nil {
		t.reviewed.Add(key, pod, min(time.Until(expiry), reviewLifetime))
	}
	return pod, err
}

// unverifiedExpiry reads a token's expiry, without verifying the token. It rejects tokens that cannot be valid, which
// saves a TokenReview.
func unverifiedExpiry(token string) (time.Time, error) {
	var claims struct {
		Audiences []string `json:"aud"`
		Expiry    int64    `json:"exp"`
	}
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}, tokenError{"the request has no service account token"}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || !slices.Contains(claims.Audiences, tablefile.Audience) {
		return time.Time{}, tokenError{"the token is not for the audience " + tablefile.Audience}
	}
	expiry := time.Unix(claims.Expiry, 0)
	if !time.Now().Before(expiry) {
		return time.Time{}, tokenError{"the token has expired"}
	}
	return expiry, nil
}

func (t *tokenReviewer) review(ctx context.Context, token string) (podIdentity, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return podIdentity{}, ctx.Err()
	}
	request := &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{tablefile.Audience}},
	}
	// At a high verbosity the client would log the request.
	response, err := t.client.Create(klog.NewContext(ctx, klog.Logger{}), request, metav1.CreateOptions{})
	if err != nil {
		return podIdentity{}, err
	}
	status := response.Status
	if !status.Authenticated || !slices.Contains(status.Audiences, tablefile.Audience) {
		return podIdentity{}, tokenError{"the cluster does not accept the token"}
	}
	namespace, _, err := serviceaccount.SplitUsername(status.User.Username)
	if uids := status.User.Extra[serviceaccount.PodUIDKey]; err == nil && len(uids) == 1 {
		return podIdentity{namespace: namespace, uid: types.UID(uids[0])}, nil
	}
	return podIdentity{}, tokenError{"the token is not bound to a pod"}
}
