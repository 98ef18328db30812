// Package podtoken identifies pods by their projected tokens. It is not for use outside this module.
package podtoken

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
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
)

const (
	// maxReviews is how many reviews kube-apiserver is asked for at once.
	maxReviews    = 16
	reviewTimeout = 20 * time.Second
	reviewsKept   = 1 << 17
	// reviewLifetime can be long, because each request also looks for the pod in the cache.
	reviewLifetime = 20 * time.Minute
)

// Identity is who a token belongs to.
type Identity struct {
	Namespace, Name string
	UID             types.UID
}

// InvalidError says why a token is rejected. Its message is safe to send to the client.
type InvalidError struct{ message string }

func (b InvalidError) Error() string { return b.message }

// Reviewer identifies pods by their tokens. It does not use the token cache of k8s.io/apiserver, whose entries can
// outlive a token.
type Reviewer struct {
	client   authenticationclient.TokenReviewInterface
	audience string
	slots    chan struct{}
	reviewed *cache.LRUExpireCache
}

// NewReviewer returns a Reviewer that has the cluster review each token for an audience.
func NewReviewer(client authenticationclient.TokenReviewInterface, audience string) *Reviewer {
	return &Reviewer{
		client:   client,
		audience: audience,
		slots:    make(chan struct{}, maxReviews),
		reviewed: cache.NewLRUExpireCache(reviewsKept),
	}
}

// Authenticate returns the pod that has sent a request. If it fails, it has answered the request.
func (t *Reviewer) Authenticate(w http.ResponseWriter, r *http.Request) (Identity, error) {
	pod, err := t.identify(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if invalid := (InvalidError{}); errors.As(err, &invalid) {
		w.Header().Set("Connection", "close") // Only authenticated clients may keep a connection open.
		http.Error(w, invalid.Error(), http.StatusUnauthorized)
	} else if err != nil {
		http.Error(w, "the cluster could not review the token", http.StatusServiceUnavailable)
	}
	return pod, err
}

func (t *Reviewer) identify(ctx context.Context, token string) (Identity, error) {
	expiry, err := t.unverifiedExpiry(token)
	if err != nil {
		return Identity{}, err
	}
	key := sha256.Sum256([]byte(token))
	if pod, ok := t.reviewed.Get(key); ok {
		return pod.(Identity), nil
	}
	pod, err := t.review(ctx, token)
	if err == nil {
		t.reviewed.Add(key, pod, min(time.Until(expiry), reviewLifetime))
	}
	return pod, err
}

// unverifiedExpiry reads a token's expiry, without verifying the token. It rejects tokens that cannot be valid, which
// saves a TokenReview.
func (t *Reviewer) unverifiedExpiry(token string) (time.Time, error) {
	var claims struct {
		Audiences []string `json:"aud"`
		Expiry    int64    `json:"exp"`
	}
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}, InvalidError{"the request has no service account token"}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || !slices.Contains(claims.Audiences, t.audience) {
		return time.Time{}, InvalidError{"the token is not for the audience " + t.audience}
	}
	expiry := time.Unix(claims.Expiry, 0)
	if !time.Now().Before(expiry) {
		return time.Time{}, InvalidError{"the token has expired"}
	}
	return expiry, nil
}

func (t *Reviewer) review(ctx context.Context, token string) (Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return Identity{}, ctx.Err()
	}
	request := &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{t.audience}},
	}
	// At a high verbosity the client would log the request.
	response, err := t.client.Create(klog.NewContext(ctx, klog.Logger{}), request, metav1.CreateOptions{})
	if err != nil {
		return Identity{}, err
	}
	status := response.Status
	if !status.Authenticated || !slices.Contains(status.Audiences, t.audience) {
		return Identity{}, InvalidError{"the cluster does not accept the token"}
	}
	namespace, _, err := serviceaccount.SplitUsername(status.User.Username)
	names := status.User.Extra[serviceaccount.PodNameKey]
	if uids := status.User.Extra[serviceaccount.PodUIDKey]; err == nil && len(names) == 1 && len(uids) == 1 {
		return Identity{Namespace: namespace, Name: names[0], UID: types.UID(uids[0])}, nil
	}
	return Identity{}, InvalidError{"the token is not bound to a pod"}
}
