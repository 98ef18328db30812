apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: ascendjob-probe
value: -1000000000
preemptionPolicy: Never
description: For the placeholder pods with which an elastic AscendJob asks for free room. They never displace another pod.
