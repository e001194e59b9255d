apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - gateway.yaml
  - services.yaml
  - network-policies.yaml
images:
  - name: onegate
    newName: registry.example.com/onegate
    newTag: 0.1.0
configMapGenerator:
  - name: onegate
    namespace: onegate
    literals:
      # Your cluster's Service network, in which the apps' addresses lie.
      - ONEGATE_APP_NETWORKS=10.96.0.0/12
      - ONEGATE_APP_API_ADDR=0.0.0.0:8791
