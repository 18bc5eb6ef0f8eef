# Three voters, each with a volume. The state outlives all pods, and the API server plays no part.
# First: kubectl create secret generic orders-coterie --from-literal=secret="$(coterie secret)"
apiVersion: v1
kind: Service
metadata:
  name: orders-members
spec:
  # Headless, so that the name resolves to each pod. Pods must meet before any can be ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: orders }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orders
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: orders }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders
spec:
  replicas: 3
  serviceName: orders-members
  # One voter alone is never ready, so they start together. An update still goes one ready pod at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: orders }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
  template:
    metadata:
      labels: { app: orders }
    spec:
      # Time for close() to stop the singletons and leave.
      terminationGracePeriodSeconds: 45
      # The volume is writable for an image that does not run as root.
      securityContext: { fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
      # A majority has to outlive the loss of a node.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: orders }
      containers:
        - name: orders
          image: orders:1.0.0 # Your own image.
          command: [node, app.js]
          ports:
            - { containerPort: 7800, protocol: UDP }
            - { containerPort: 7800, protocol: TCP }
          volumeMounts:
            - { name: data, mountPath: /data }
          startupProbe:
            httpGet: { path: /live, port: 8080 }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /live, port: 8080 }
          readinessProbe:
            httpGet: { path: /ready, port: 8080 }
            periodSeconds: 2
          env:
            - name: COTERIE_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: COTERIE_BIND
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - name: COTERIE_SECRET
              valueFrom:
                secretKeyRef: { name: orders-coterie, key: secret }
            - { name: COTERIE_PORT, value: "7800" }
            - { name: COTERIE_MULTICAST, value: "false" }
            - { name: COTERIE_SEEDS, value: "orders-members:7800" }
            - { name: COTERIE_VOTERS, value: "orders-0,orders-1,orders-2" }
            - { name: COTERIE_DATA_DIR, value: /data/coterie }
            - { name: HEALTH_PORT, value: "8080" }
