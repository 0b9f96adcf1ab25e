apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata:
  name: ration
  namespace: projectcontour
spec:
  protocol: h2c
  services:
  - {name: ration, port: 8081}
  timeoutPolicy: {response: 2s}
