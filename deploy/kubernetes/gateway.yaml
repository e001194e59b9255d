apiVersion: apps/v1
kind: Deployment
metadata:
  name: onegate
  namespace: onegate
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: onegate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: onegate }
    spec:
      # The preStop pause, 25 s for attempts in flight, and the last writes.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Service links would set variables named ONEGATE_*.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: onegate }
      volumes:
        # For sslrootcert, if the database's certificate is from an authority of your own.
        - name: database-ca
          configMap: { name: onegate-database-ca, optional: true }
      containers:
        - name: onegate
          image: onegate
          envFrom:
            - configMapRef: { name: onegate }
            # DATABASE_URL, ONEGATE_SECRET_KEY and ONEGATE_ADMIN_TOKEN
            - secretRef: { name: onegate }
          volumeMounts:
            - { name: database-ca, mountPath: /etc/onegate/database, readOnly: true }
          ports:
            - { name: edge, containerPort: 8788 }
            - { name: api, containerPort: 8790 }
            - { name: app-api, containerPort: 8791 }
          # Leaves ten minutes for migrations.
          startupProbe:
            httpGet: { path: /readyz, port: api }
            periodSeconds: 2
            failureThreshold: 300
          # Not /readyz, which fails on every pod at once while the database is unavailable. The edge
          # still serves then, and neither leaving the Services nor a restart would help.
          readinessProbe:
            httpGet: { path: /healthz, port: api }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: api }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # An idle gateway exits at once, before the Services would have removed it.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onegate
  namespace: onegate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: onegate }
