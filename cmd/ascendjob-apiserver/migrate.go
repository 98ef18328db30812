package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/migrate"
)

func migrateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "migrate",
		Short: "Move running jobs over from Ascend Operator's CRD, or back",
		Args:  cobra.NoArgs,
	}
	options := migrate.Options{
		Controller: migrate.Controller{TakeOver: lifecycle.TakeOver, LosesRunningPods: lifecycle.LosesRunningPods},
	}
	flags := command.Flags()
	kubeconfig := flags.String("kubeconfig", "", "The kubeconfig of a cluster administrator. Defaults to kubectl's.")
	context := flags.String("context", "", "The context in the kubeconfig.")
	flags.BoolVar(&options.DryRun, "dry-run", false,
		"Check the cluster and the jobs, and only print what would be done.")
	flags.BoolVar(&options.Back, "back", false,
		"Give the jobs back to the CRD, or abandon a migration that is unfinished.")
	flags.StringVar(&options.BackupFile, "backup", "",
		"The file for the jobs. Defaults to ascendjobs-from-crd.jsonl, or with --back ascendjobs-to-crd.jsonl.")
	flags.StringVar(&options.Namespace, "namespace", names.DefaultNamespace, "The server's namespace.")
	flags.StringVar(&options.Operator, "operator", names.OperatorNamespace+"/"+names.OperatorDeployment,
		"NAMESPACE/NAME of Ascend Operator's Deployment, or "+migrate.NoOperator+".")
	flags.StringVar(&options.CAFile, "ca-file", "",
		"The CA of the server's certificate, if its Secret has no ca.crt.")
	flags.BoolVar(&options.ReplaceStore, "replace-store", false,
		"Go on even if the server's store has been in use. Its jobs are lost.")
	flags.DurationVar(&options.Timeout, "timeout", 5*time.Minute, "How long any one step may wait.")

	command.RunE = func(command *cobra.Command, _ []string) error {
		if options.BackupFile == "" && options.Back {
			options.BackupFile = "ascendjobs-to-crd.jsonl"
		} else if options.BackupFile == "" {
			options.BackupFile = "ascendjobs-from-crd.jsonl"
		}
		clients, err := kube.ConnectAsUser(*kubeconfig, *context)
		if err != nil {
			return err
		}
		return migrate.Run(command.Context(), clients, options, os.Stdout)
	}
	return command
}
