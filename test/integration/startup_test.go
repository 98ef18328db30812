package integration

import (
	"context"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestNoRequestIsForbiddenWhileTheServerStarts(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--simulate", "none")
	group := "/apis/" + v1.SchemeGroupVersion.String()
	clients := map[string]rest.Interface{
		"through kube-apiserver": cluster.Ascend.Discovery().RESTClient(),
		"directly":               cluster.Server(t).Discovery().RESTClient(),
	}

	ctx, stop := context.WithCancel(t.Context())
	var polling sync.WaitGroup
	defer polling.Wait()
	defer stop()
	for route, client := range clients {
		for _, path := range []string{group, group + "/ascendjobs"} {
			polling.Go(func() {
				wait.UntilWithContext(ctx, func(ctx context.Context) {
					err := client.Get().AbsPath(path).Throttle(nil).MaxRetries(0).Do(ctx).Error()
					if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
						t.Errorf("%s, %s: %v", path, route, err)
						stop()
					}
				}, 20*time.Millisecond)
			})
		}
	}
	cluster.KillServer(t)()
}
