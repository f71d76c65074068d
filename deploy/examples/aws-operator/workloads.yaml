# Roles for an add-on and for a workload of a self-managed cluster. Its identity must allow custom IAM.
apiVersion: aws.keelson.dev/v1alpha1
kind: ClusterIAM
metadata:
  name: prod
  namespace: team
spec:
  oidc:
    issuers: [https://oidc.prod.example.com]
    manageProvider: true
  addons:
    externalDNS:
      serviceAccounts: [{namespace: dns, name: external-dns}]
      hostedZoneIDs: [Z0123456789ABCDEFGHIJ]
  serviceAccountRoles:
    - name: backup
      serviceAccounts: [{namespace: velero, name: velero}]
      inlinePolicies:
        bucket: |
          {
            "Version": "2012-10-17",
            "Statement": [{
              "Effect": "Allow",
              "Action": ["s3:GetObject", "s3:PutObject"],
              "Resource": "arn:${partition}:s3:::${clusterName}-backups/*"
            }]
          }
