package render

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// recovery is how a framework is told which of MindIO's strategies to use: by one variable that
// holds a sorted list of tokens.
type recovery struct {
	variable    string
	open, close string
	// tokens lacks the strategies that the framework does not have.
	tokens map[ascend.RecoverStrategy][]string
}

// replace switches on the given strategies and no others.
func (r recovery) replace(env *environment, strategies []ascend.RecoverStrategy) {
	env.set(r.variable, r.open+r.close)
	for _, strategy := range strategies {
		r.extend(env, strategy)
	}
}

// extend switches on one more strategy.
func (r recovery) extend(env *environment, strategy ascend.RecoverStrategy) {
	tokens, ok := r.tokens[strategy]
	if !ok {
		return
	}
	r.addTokens(env, tokens...)
	env.set("PROCESS_RECOVER", "on")
	if strategy != ascend.StrategyElasticTraining {
		env.set("ELASTIC_PROCESS_RECOVER_ENABLE", "1")
	}
	if strategy == ascend.StrategyRecoverInPlace {
		env.set("ENABLE_RESTART_FAULT_PROCESS", "on")
	}
}

func (r recovery) addTokens(env *environment, tokens ...string) {
	list, _ := env.lookup(r.variable)
	list = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(list), r.open), r.close)
	all := sets.New(tokens...)
	for token := range strings.SplitSeq(list, ",") {
		all.Insert(strings.TrimSpace(token))
	}
	env.set(r.variable, r.open+strings.Join(sets.List(all.Delete("")), ",")+r.close)
}
