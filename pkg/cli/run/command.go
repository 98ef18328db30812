// Package run is `kubectl acjob run`. It builds a job from flags and from a PodTemplate or another job, submits it, and
// follows it. It is not for use outside this module.
package run

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

const description = `Submits a job, follows its logs, and exits as the job does.

The pods come from --image, from a PodTemplate, or from an earlier job. With none of these, they come from the
PodTemplate "default". The command after -- reaches the program as you typed it. Ctrl-C leaves the job running.`

const examples = `  kubectl acjob run llama --image example.com/train:1 --npus 16 --workdir . -- torchrun train.py
  kubectl acjob run llama-2 --from llama --env LR=3e-4 --detach
  kubectl acjob run llama --template a3 --npus 64 --dry-run -o yaml -- torchrun train.py`

// dryRun is a value of the flag --dry-run, as in kubectl.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

var launchers = map[string]v1.Launcher{"torchrun": v1.LauncherTorchrun, "ray": v1.LauncherRay, "none": ""}

type options struct {
	template, from, workdir string
	npus, npusPerPod        flags.Index
	framework               flags.Choice[layout.Framework]
	dryRun                  flags.Choice[dryRun]
	detach                  bool
	printer                 output.Printer
	changes                 changes

	// complete turns these into changes.
	launcher, kueueQueue      string
	maxRestarts               flags.Index
	env, labels, nodeSelector []string
}

// NewCommand returns `run`.
func NewCommand(factory *client.Factory) *cobra.Command {
	o := &options{dryRun: flags.Choice[dryRun]{Value: dryRunNone}}
	command := factory.NameCommand(&cobra.Command{
		Use:     "run NAME [--image IMAGE | --template PODTEMPLATE | --from JOB] [flags] -- COMMAND...",
		Short:   "Submit a job, follow it, and exit as it does",
		Long:    description,
		Example: examples,
	}, o.run)
	command.Args = o.complete
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.SetFlagErrorFunc(explainFlagError)
	o.addFlags(command)
	return command
}

func (o *options) addFlags(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&o.changes.image, "image", "", "The image. It replaces that of --template or --from.")
	set.StringVar(&o.template, "template", "", "A PodTemplate with the site's defaults, such as an image and volumes.")
	set.StringVar(&o.from, "from", "", "A job to run again, with the changes that the other flags give.")
	set.Var(&o.npus, "npus", "The number of NPUs in the whole job. The default is the template's number, or else 1.")
	set.Var(&o.npusPerPod, "npus-per-pod", "The number of NPUs in each pod. The default follows from the hardware.")
	set.StringVar(&o.launcher, "launcher", "", "torchrun, ray or none. The default is torchrun for PyTorch.")
	o.framework.AddTo(command, "framework", "", "The framework whose variables the pods get. The default is pytorch.",
		slices.Sorted(maps.Keys(layout.Leaders))...)
	set.StringVar(&o.workdir, "workdir", "", "A local directory to send. The command starts in a copy of it.")
	set.StringArrayVar(&o.env, "env", nil, "An environment variable, as NAME=VALUE. It can be repeated.")
	set.StringArrayVarP(&o.labels, "label", "l", nil, "A label of the job, as KEY=VALUE. It can be repeated.")
	set.StringArrayVar(&o.nodeSelector, "node-selector", nil,
		"A label that the nodes must have, as KEY=VALUE. It can be repeated.")
	set.StringVar(&o.changes.queue, "queue", "", "The Volcano queue.")
	set.StringVar(&o.kueueQueue, "kueue-queue", "", "The LocalQueue in which Kueue admits the job.")
	set.Var(&o.maxRestarts, "max-restarts",
		fmt.Sprintf("How often the job restarts after a crash. The default is %d.", v1.DefaultMaxRestarts))
	set.BoolVarP(&o.detach, "detach", "d", false, "Exit as soon as the job is submitted.")
	o.dryRun.AddTo(command, "dry-run", "", "Create nothing. With server, the server validates the job.",
		dryRunNone, dryRunClient, dryRunServer)
	set.Lookup("dry-run").NoOptDefVal = string(dryRunClient)
	o.printer.AddFlag(command)
	flags.Complete(command, "launcher",
		cobra.FixedCompletions(slices.Sorted(maps.Keys(launchers)), cobra.ShellCompDirectiveNoFileComp))
	flags.Complete(command, "workdir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

// explainFlagError helps a user who has left out the --, so that the program's flags are taken for those of `run`.
func explainFlagError(_ *cobra.Command, err error) error {
	if _, isUnknown := errors.AsType[*pflag.NotExistError](err); isUnknown {
		return fmt.Errorf("%w; if it is your program's, put -- before the command", err)
	}
	return err
}

// complete checks the arguments and the flags, without the cluster.
func (o *options) complete(command *cobra.Command, args []string) (err error) {
	names := args
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		names, o.changes.command = args[:dash], args[dash:]
	}
	if len(names) != 1 || names[0] == "" {
		return errors.New("give the job's name, and then its command after --, as in `run NAME -- torchrun train.py`")
	}
	if err := o.checkFlags(command.Flags()); err != nil {
		return err
	}
	o.from = client.TrimKind(o.from)
	for _, text := range slices.Concat(o.changes.command, o.env) {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%.64q is not UTF-8, so Kubernetes cannot pass it on unchanged", text)
		}
	}
	if o.launcher != "" {
		launcher, isKnown := launchers[strings.ToLower(o.launcher)]
		if !isKnown {
			return fmt.Errorf("--launcher must be torchrun, ray or none, not %.64q", o.launcher)
		}
		o.changes.launcher = &launcher
	}
	if o.maxRestarts.IsSet {
		o.changes.maxRestarts = new(int32(o.maxRestarts.Number))
	}
	if o.changes.env, err = parseEnv(o.env); err != nil {
		return err
	}
	if o.changes.labels, err = parseLabels("--label", o.labels); err != nil {
		return err
	}
	if o.kueueQueue != "" {
		queue, err := parseLabels("--kueue-queue", []string{ascend.LabelKueueQueue + "=" + o.kueueQueue})
		if err != nil {
			return err
		}
		o.changes.labels = merged(o.changes.labels, queue)
	}
	if _, isSet := o.changes.labels[ascend.LabelFramework]; isSet {
		return errors.New("use --framework to set the label framework")
	}
	o.changes.nodeSelector, err = parseLabels("--node-selector", o.nodeSelector)
	return err
}

func (o *options) checkFlags(set *pflag.FlagSet) error {
	// An unset variable in a script must not select the default template.
	for _, name := range []string{"image", "template", "from", "workdir", "launcher", "queue", "kueue-queue"} {
		if flag := set.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	switch {
	case len(o.changes.command) > 0 && o.changes.command[0] == "":
		return errors.New("the command's first word is empty")
	case o.from != "" && o.template != "":
		return errors.New("give either --template or --from")
	case o.from != "" && o.framework.Value != "":
		return errors.New("--from keeps the job's framework; leave out --framework")
	case o.npusPerPod.IsSet && (o.npusPerPod.Number == 0 || o.hasNoNPUs()):
		return errors.New("for a job without NPUs, give --npus 0 and leave out --npus-per-pod")
	}
	return nil
}

func (o *options) hasNoNPUs() bool { return o.npus.IsSet && o.npus.Number == 0 }

func parseEnv(pairs []string) (env []corev1.EnvVar, err error) {
	for _, pair := range pairs {
		name, value, isPair := strings.Cut(pair, "=")
		if !isPair || len(validation.IsRelaxedEnvVarName(name)) > 0 {
			return nil, fmt.Errorf("--env must have the form NAME=VALUE, but %.64q does not", name)
		}
		env = append(env, corev1.EnvVar{Name: name, Value: value})
	}
	return env, nil
}

func parseLabels(flag string, pairs []string) (labels.Set, error) {
	set, err := labels.ConvertSelectorToLabelsMap(strings.Join(pairs, ","))
	if err != nil {
		return nil, fmt.Errorf("%s must have the form KEY=VALUE: %w", flag, err)
	}
	return set, nil
}
