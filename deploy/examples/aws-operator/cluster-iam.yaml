# Every instance profile that the machines of Cluster team/prod name.
apiVersion: aws.keelson.dev/v1alpha1
kind: ClusterIAM
metadata:
  name: prod
  namespace: team
spec: {}
