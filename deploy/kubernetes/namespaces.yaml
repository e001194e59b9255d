apiVersion: v1
kind: Namespace
metadata:
  name: onegate
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: onegate-apps
