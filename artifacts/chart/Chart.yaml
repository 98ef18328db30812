apiVersion: v2
name: ascendjob-apiserver
description: An aggregated API server for distributed training on Huawei Ascend NPUs
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.17.0-0"
