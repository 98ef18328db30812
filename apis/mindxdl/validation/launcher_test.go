package validation

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// commandLine puts the first word into the command, and the others into the arguments.
func commandLine(words ...string) Option {
	return Container(func(c *corev1.Container) {
		c.Command = words[:1]
		c.Args = words[1:]
	})
}

func TestLauncherErrors(t *testing.T) {
	launcher := func(name v1.Launcher) Option { return func(job *v1.AscendJob) { job.Spec.Launcher = name } }
	for want, job := range map[string]options{
		`did you mean "Torchrun"?`:                   {launcher("torchrun")},
		`did you mean "Ray"?`:                        {launcher("RAY")},
		`"mpi": supported values: "Torchrun", "Ray"`: {launcher("mpi")},
		`the label framework is mindspore`:           {Torchrun, mindspore},
		`cannot be used in a MindIE job`:             {Torchrun, MindIE},
		`needs a Master with NPUs`:                   {Torchrun, Role("Master", 1, 0)},
	} {
		if errs := check(job).Errors; assert.Len(t, errs, 1, want) {
			assert.Equal(t, "spec.launcher", errs[0].Field)
			assert.ErrorContains(t, errs[0], want)
		}
	}
}

func TestLauncherWarnings(t *testing.T) {
	plain := commandLine("torchrun", "train.py")
	standalone := commandLine("torchrun", "--standalone", "train.py")
	checkWarnings(t, map[string]warningCase{
		"no launcher":          {options{plain}, "3 pods will train by itself; set spec.launcher to Torchrun"},
		"one pod":              {options{plain, Size(0, 2)}, ""},
		"a count in env":       {options{plain, Env("PET_NNODES", "3")}, ""},
		"a count for scripts":  {options{plain, Env("NNODES", "3")}, "spec.launcher"},
		"the launcher":         {options{plain, Torchrun}, ""},
		"no NPUs":              {options{plain, Torchrun, Size(2, 0)}, ""},
		"standalone":           {options{standalone, Torchrun}, "remove that flag"},
		"standalone, one pod":  {options{standalone, Torchrun, Size(0, 2)}, ""},
		"the right count":      {options{Torchrun, Env("NNODES", "3")}, ""},
		"a wrong count":        {options{Torchrun, Env("PET_NNODES", "1")}, "PET_NNODES=1 wins"},
		"a count that changes": {options{Torchrun, Env("NNODES", "3"), Elastic(1, 60)}, "NNODES=3 wins"},
	})
}

func TestTorchrunWithoutANodeCountIsFound(t *testing.T) {
	warns := func(words ...string) bool {
		return strings.Contains(strings.Join(check(options{commandLine(words...)}).Warnings, "\n"), "spec.launcher")
	}
	for line, want := range map[string]bool{
		"torchrun train.py": true,
		"/opt/conda/bin/torchrun --nproc_per_node 8 train.py":                  true,
		"torchrun --nproc-per-node $(LOCAL_WORLD_SIZE) train.py $(ARGS)":       true,
		"torchrun --standalone train.py --nnodes 2":                            true,
		"torchrun -m package.train":                                            true,
		"python3 -u -m torch.distributed.launch --use_env train.py":            true,
		"env A=1 python -m torch.distributed.run --master_port=$PORT train.py": true,

		"torchrun --nnodes=3 train.py":                          false,
		"torchrun --nproc_per_node 8 --nnodes $N train.py":      false,
		"torchrun --nnode 3 train.py":                           false,
		"python -m torch.distributed.run --nnodes 1:4 train.py": false,
		"torchrun $(DISTRIBUTED_ARGS) train.py":                 false,
		"torchrun --help":                                       false,
		"python train.py --launcher torchrun x":                 false,
		"bash torchrun.sh train.py":                             false,
		"echo torchrun train.py":                                false,
	} {
		assert.Equal(t, want, warns(strings.Fields(line)...), line)
		assert.Equal(t, want, warns("sh", "-c", line), "in a script: "+line)
	}
	for script, want := range map[string]bool{
		"cd /code && OMP_NUM_THREADS=1 exec torchrun \\\n  train.py 2>&1 | tee log":   true,
		"# Don't forget --nnodes.\nif true; then torchrun \"train.py\"; fi":           true,
		"torchrun --nproc-per-node $((WORLD_SIZE / 2)) train.py":                      true,
		"torchrun --nproc-per-node $((8 / 2)) \\\n --nnodes $((A / B)) train.py":      false,
		"ARGS='--nnodes 3'; torchrun --tee 3 \"${ARGS[@]}\" train.py":                 false,
		"export PET_NNODES=3\ntorchrun train.py":                                      false,
		"# torchrun train.py\nwhich torchrun; echo 'a; torchrun train.py'; bash x.sh": false,
		"torch \"'$(\\": false,
	} {
		assert.Equal(t, want, warns("/bin/bash", "-o", "pipefail", "-ec", "--", script), script)
	}
}
