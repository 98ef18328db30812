package server

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/server/certs"
)

// agentSettings is a ConfigMap with the agent's settings, for users who add the agent to a pod by hand.
const agentSettings = "ranktable-agent"

// syncAgentSettings publishes the settings now, and again after each rotation. It does not undo other changes to the
// ConfigMap, because replicas of two releases could then overwrite each other forever.
func syncAgentSettings(ctx context.Context, configMaps coreclient.ConfigMapInterface, keys *certs.Rotator,
	agent func() render.Agent) error {
	published := agent()
	if err := publishAgentSettings(ctx, configMaps, published); err != nil {
		return err
	}
	watched := informers.NewSingleObject(configMaps, &corev1.ConfigMap{}, agentSettings)
	keys.AddListener(watched)
	go watched.Run(ctx, func(ctx context.Context) (next time.Time, err error) {
		current := agent()
		if current.CA == published.CA {
			return next, nil
		}
		if err := publishAgentSettings(ctx, configMaps, current); err != nil {
			return next, err
		}
		published = current
		return next, nil
	})
	return nil
}

func publishAgentSettings(ctx context.Context, configMaps coreclient.ConfigMapInterface, agent render.Agent) error {
	settings := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: agentSettings},
		Data:       map[string]string{tablefile.EnvServers: agent.Servers, tablefile.EnvCA: agent.CA},
	}
	if _, err := configMaps.Create(ctx, settings, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	patch, err := json.Marshal(settings)
	if err == nil {
		_, err = configMaps.Patch(ctx, agentSettings, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
