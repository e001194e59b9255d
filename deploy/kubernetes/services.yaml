# The only public Service.
apiVersion: v1
kind: Service
metadata:
  name: onegate-edge
  namespace: onegate
spec:
  type: LoadBalancer
  # Keeps the client's address.
  externalTrafficPolicy: Local
  selector: { app.kubernetes.io/name: onegate }
  ports:
    - { name: edge, port: 80, targetPort: edge }
---
apiVersion: v1
kind: Service
metadata:
  name: onegate-api
  namespace: onegate
spec:
  selector: { app.kubernetes.io/name: onegate }
  ports:
    - { name: api, port: 8790, targetPort: api }
    - { name: app-api, port: 8791, targetPort: app-api }
