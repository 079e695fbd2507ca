# Workers and the pages, for a Postgres that you already have. Push the image of
# deploy/Dockerfile, put its name below, and then:
#   kubectl create secret generic tranche --from-env-file=environment
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl port-forward service/tranche 8372
# The file "environment" sets TRANCHE_STORE, TRANCHE_TOKEN and the providers' keys.
apiVersion: v1
kind: ConfigMap
metadata: {name: tranche}
data:
  tranche.yaml: |
    project_budget: {cost_usd: 100}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tranche-worker}
spec:
  replicas: 4
  selector:
    matchLabels: {app: tranche-worker}
  template:
    metadata:
      labels: {app: tranche-worker}
    spec:
      # An attempt may take 600 seconds unless its job says otherwise.
      terminationGracePeriodSeconds: 630
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: registry.example.com/tranche:latest
          args: [worker, --slots, "250", --json, --config, /etc/tranche/tranche.yaml]
          envFrom: [{secretRef: {name: tranche}}]
          volumeMounts: [{name: config, mountPath: /etc/tranche, readOnly: true}]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
      volumes: [{name: config, configMap: {name: tranche}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tranche-web}
spec:
  replicas: 1
  selector:
    matchLabels: {app: tranche-web}
  template:
    metadata:
      labels: {app: tranche-web}
    spec:
      terminationGracePeriodSeconds: 630
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: web
          image: registry.example.com/tranche:latest
          # Add an --allow-host for each other name by which it is reached.
          args: [serve, --addr, "0.0.0.0:8372", --allow-host, tranche, --config, /etc/tranche/tranche.yaml]
          envFrom: [{secretRef: {name: tranche}}]
          volumeMounts: [{name: config, mountPath: /etc/tranche, readOnly: true}]
          ports: [{name: http, containerPort: 8372}]
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
              httpHeaders: [{name: Host, value: localhost}]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
      volumes: [{name: config, configMap: {name: tranche}}]
---
apiVersion: v1
kind: Service
metadata: {name: tranche}
spec:
  selector: {app: tranche-web}
  ports: [{name: http, port: 8372, targetPort: http}]
