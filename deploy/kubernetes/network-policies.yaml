apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
  namespace: onegate
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: onegate }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: edge }]
    - ports: [{ port: app-api }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: onegate-apps }
    # Label the namespaces of Prometheus and of whatever deploys.
    - ports: [{ port: api }]
      from:
        - namespaceSelector:
            matchLabels: { onegate-api-access: "true" }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-from-the-gateway
  namespace: onegate-apps
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: onegate }
          podSelector:
            matchLabels: { app.kubernetes.io/name: onegate }
