package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// requestLog is what a client has asked for.
type requestLog struct {
	// first has every request that does not continue a list.
	first        []*url.URL
	furtherPages int
}

// recordRequests gives a client a kubeconfig that leads through a proxy on loopback. kube-apiserver's own counters do
// not tell one client's requests from another's.
func (s *cluster) recordRequests(dir string, client func(kubeconfig string) error) (seen requestLog, err error) {
	target, _, err := rest.DefaultServerUrlFor(s.config)
	if err != nil {
		return seen, err
	}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
	}}
	if proxy.Transport, err = rest.TransportFor(s.config); err != nil {
		return seen, err
	}
	// The proxy acts as an administrator, so it serves only this client.
	token := rand.Text()
	var mu sync.Mutex
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mu.Lock()
		if r.URL.Query().Has("continue") {
			seen.furtherPages++
		} else {
			seen.first = append(seen.first, r.URL)
		}
		mu.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	defer server.Close()

	ca, err := cert.EncodeCertificates(server.Certificate())
	if err != nil {
		return seen, err
	}
	const name = "proxy"
	kubeconfig := filepath.Join(dir, "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server.URL, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, kubeconfig)
	if err == nil {
		err = client(kubeconfig)
	}
	mu.Lock()
	defer mu.Unlock()
	return seen, err
}

// listAll repeats the lists among some requests, side by side. It decodes each page, and keeps nothing.
func (s *cluster) listAll(ctx context.Context, requests []*url.URL) error {
	lists := slices.DeleteFunc(slices.Clone(requests), func(u *url.URL) bool { return !u.Query().Has("limit") })
	if len(lists) == 0 {
		return errors.New("the view has asked for no paged list")
	}
	scheme := runtime.NewScheme()
	err := errors.Join(kubescheme.AddToScheme(scheme), scheduling.AddToScheme(scheme), v1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	return inParallel(ctx, len(lists), len(lists), func(ctx context.Context, i int) error {
		return s.listPages(ctx, *lists[i], decoder)
	})
}

// listPages uses kubectl's size of page, and protobuf for the resources that have it.
func (s *cluster) listPages(ctx context.Context, list url.URL, decoder runtime.Decoder) error {
	query := list.Query()
	query.Set("limit", "500")
	for {
		list.RawQuery = query.Encode()
		request := s.kube.CoreV1().RESTClient().Get().RequestURI(list.RequestURI())
		body, err := request.SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).DoRaw(ctx)
		if err != nil {
			return err
		}
		page, err := runtime.Decode(decoder, body)
		if err != nil {
			return err
		}
		accessor, err := meta.ListAccessor(page)
		if err != nil || accessor.GetContinue() == "" {
			return err
		}
		query.Set("continue", accessor.GetContinue())
	}
}
