package etcd

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const (
	dialTimeout = 20 * time.Second
	// The client gives up on a member that no longer answers after about keepAliveTime plus keepAliveTimeout.
	keepAliveTime    = 10 * time.Second
	keepAliveTimeout = 5 * time.Second
)

func (l Location) newStore() *Store {
	kind := store.External
	if l.DataDir != "" {
		kind = store.Embedded
	}
	return &Store{prefix: path.Join("/", l.Prefix), kind: kind}
}

// connect returns once etcd has answered a request.
func (l Location) connect(ctx context.Context, endpoints ...string) (*Store, error) {
	config, err := l.clientConfig(endpoints)
	if err != nil {
		return nil, err
	}
	s := l.newStore()
	s.client, err = clientv3.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, err := s.client.Get(ctx, s.identityKey()); err != nil {
		s.Close()
		return nil, fmt.Errorf("etcd at %s does not answer; check the addresses and certificates: %w",
			strings.Join(endpoints, ","), err)
	}
	return s, nil
}

func (l Location) clientConfig(endpoints []string) (config clientv3.Config, err error) {
	config = clientv3.Config{
		Endpoints:            endpoints,
		Logger:               zap.NewNop(),
		DialKeepAliveTime:    keepAliveTime,
		DialKeepAliveTimeout: keepAliveTimeout,
	}
	files := transport.TLSInfo{
		TrustedCAFile: l.External.TrustedCAFile,
		CertFile:      l.External.CertFile,
		KeyFile:       l.External.KeyFile,
	}
	if l.DataDir != "" || files.Empty() && files.TrustedCAFile == "" {
		return config, nil
	}
	config.TLS, err = files.ClientConfig()
	if err != nil {
		return config, fmt.Errorf("the certificates for etcd: %w", err)
	}
	return config, nil
}
