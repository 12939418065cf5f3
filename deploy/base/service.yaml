apiVersion: v1
kind: Service
metadata:
  name: mullion
spec:
  clusterIP: None
  # A pod that is restoring is the one that people want to look at.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9464, targetPort: http}
