apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: ascendjob-probe
value: -1000000000
preemptionPolicy: Never
description: For the placeholder pods that check whether an elastic AscendJob can grow. They never preempt another pod.
