# Add-on roles for an EKS cluster, which are kept when it is deleted.
apiVersion: aws.keelson.dev/v1alpha1
kind: ClusterIAM
metadata:
  name: managed
  namespace: team
spec:
  deletionPolicy: Retain
  addons:
    ebsCSI: {podIdentity: true}
    loadBalancerController: {}
