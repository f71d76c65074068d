# Carves the node worker-1 into two slots. Guests wait their turn while both are in use.
apiVersion: imperator.tenzen-y.io/v1alpha1
kind: Machine
metadata:
  name: lab
  labels:
    imperator.tenzen-y.io/machine-group: lab
spec:
  nodePool:
    - name: worker-1
      mode: ready
      machineType: [{name: small}]
  machineTypes:
    - name: small
      spec: {cpu: 2, memory: 8Gi}
      available: 2
      whenFull: Queue
