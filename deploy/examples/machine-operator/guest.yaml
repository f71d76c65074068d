apiVersion: v1
kind: Namespace
metadata:
  name: team
  labels:
    # This key has no "-y".
    imperator.tenzen.io/inject-resource: enabled
---
apiVersion: v1
kind: Pod
metadata:
  namespace: team
  name: notebook
  labels:
    imperator.tenzen-y.io/machine-group: lab
    imperator.tenzen-y.io/machine-type: small
    imperator.tenzen-y.io/pod-role: guest
spec:
  containers:
    - name: notebook
      image: alpine:3.15.0
      command: [sleep, infinity]
