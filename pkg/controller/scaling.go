package controller

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// cachedScalingRule is a scaling rule, as of one version of its ConfigMap.
type cachedScalingRule struct {
	name, version string
	rule          lifecycle.ScalingRule
	err           error
}

// observeScaling returns nil for a job without a scaling rule.
func (c *Controller) observeScaling(
	ctx context.Context, job *v1.AscendJob, cached *cachedScalingRule,
) (*lifecycle.Scaling, error) {
	name, ok := job.Labels[ascend.LabelScalingRule]
	if !ok {
		return nil, nil
	}
	missing := &lifecycle.Scaling{Err: errors.New("its ConfigMap does not exist")}
	metadata := c.Caches.ConfigMaps.Get(job.Namespace, name)
	if metadata == nil {
		return missing, nil
	}
	if cached.name != name || cached.version != metadata.ResourceVersion {
		configMap, err := c.Clients.Kube.CoreV1().ConfigMaps(job.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return missing, nil
		} else if err != nil {
			return nil, err
		}
		*cached = cachedScalingRule{name: name, version: metadata.ResourceVersion}
		cached.rule, cached.err = lifecycle.ParseScalingRule(configMap.Data[lifecycle.ScalingRuleKey])
	}

	return &lifecycle.Scaling{Rule: cached.rule, Err: cached.err, Running: c.volcano.RunningGroups(job)}, nil
}
