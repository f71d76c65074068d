# The newest stable release of docker-lab for Kubernetes 1.34, and any that a Cluster still uses.
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStack
metadata:
  name: lab
  namespace: team
spec:
  provider: docker
  name: lab
  kubernetesVersion: "1.34"
  noProvider: true
  autoSubscribe: true
