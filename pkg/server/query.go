package server

import (
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
)

const (
	maxQueryBytes = 64 << 10
	// maxSelectorTerms bounds a selector. Each term is matched against every job, and can be an error to report.
	maxSelectorTerms = 1000
)

// limitQuery rejects a query that is costly to parse or to match. It goes before the library's filters, because they
// already parse the selectors.
func limitQuery(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := checkQuery(r); err != nil {
			writeError(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func checkQuery(r *http.Request) error {
	if len(r.URL.RawQuery) > maxQueryBytes {
		return apierrors.NewBadRequest(fmt.Sprintf("the query may have at most %d bytes", maxQueryBytes))
	}
	query := r.URL.Query()
	// The library would report each character that is invalid, with the whole name.
	if limit := metavalidation.FieldManagerMaxLength; len(query.Get("fieldManager")) > limit {
		return apierrors.NewBadRequest(fmt.Sprintf("fieldManager may have at most %d bytes", limit))
	}
	for _, name := range []string{"labelSelector", "fieldSelector"} {
		if strings.Count(query.Get(name), ",") >= maxSelectorTerms {
			message := fmt.Sprintf("%s may have at most %d terms and values", name, maxSelectorTerms)
			return apierrors.NewBadRequest(message)
		}
	}
	return nil
}
