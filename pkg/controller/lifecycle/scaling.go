package lifecycle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// ScalingRuleKey is the key of the rule in its ConfigMap.
const ScalingRuleKey = "elastic_scaling.json"

// Scaling is the state of the MindIE service that a job is one group of.
type Scaling struct {
	Rule ScalingRule
	// Err says why there is no Rule.
	Err error
	// Running counts the service's running PodGroups by the name of their group.
	Running map[string]int
}

// ScalingRule lists the shapes that a service may take, from the largest to the smallest.
type ScalingRule []scalingStep

type scalingStep struct {
	Groups []scalingGroup `json:"group_list"`
}

type scalingGroup struct {
	Name    string `json:"group_name"`
	Count   int    `json:"group_num,string"`
	Servers int    `json:"server_num_per_group,string"`
}

// ParseScalingRule reads the content of ScalingRuleKey.
func ParseScalingRule(text string) (ScalingRule, error) {
	var document struct {
		Steps ScalingRule `json:"elastic_scaling_list"`
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return nil, fmt.Errorf("%s must be JSON with its numbers as strings: %w", ScalingRuleKey, err)
	}
	rule := document.Steps
	if len(rule) == 0 {
		return nil, errors.New(ScalingRuleKey + " has no elastic_scaling_list")
	}
	for i := 1; i < len(rule); i++ {
		for _, group := range rule[i].Groups {
			before, ok := rule[i-1].group(group.Name)
			if !ok || group.Count > before.Count || group.Servers > before.Servers {
				return nil, fmt.Errorf("entry %d adds to the group %.64q; a later entry may only take away",
					i, group.Name)
			}
		}
	}
	return rule, nil
}

func (s scalingStep) group(name string) (scalingGroup, bool) {
	if i := slices.IndexFunc(s.Groups, func(g scalingGroup) bool { return g.Name == name }); i >= 0 {
		return s.Groups[i], true
	}
	return scalingGroup{}, false
}

// permit returns nil if a job of the named group may create pods: if the smallest shape that the
// service has not reached is short of that group. A nil Scaling permits everything.
func (s *Scaling) permit(name string) error {
	if s == nil {
		return nil
	}
	if s.Err != nil {
		return s.Err
	}
	short := func(g scalingGroup) bool { return s.Running[g.Name] < g.Count }
	for i, step := range slices.Backward(s.Rule) {
		if !slices.ContainsFunc(step.Groups, short) {
			continue
		}
		if group, ok := step.group(name); !ok || !short(group) {
			return fmt.Errorf("entry %d, the next to reach, needs no more of the group %q", i, name)
		}
		return nil
	}
	return errors.New("every group is at its full size")
}
