# Any number of replicas, with a Lease as their arbiter. The state is in memory, and lasts while one pod does.
# First: kubectl create secret generic orders-coterie --from-literal=secret="$(coterie secret)"
apiVersion: v1
kind: ServiceAccount
metadata:
  name: orders
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orders-coterie
rules:
  # The Lease is named after the cluster. Kubernetes cannot limit "create" to one name.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, patch], resourceNames: [coterie-orders] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: orders-coterie
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: orders-coterie }
subjects:
  - { kind: ServiceAccount, name: orders }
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
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  # An old pod stops only once a new one is ready, and so has the registry.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: orders }
  template:
    metadata:
      labels: { app: orders }
    spec:
      serviceAccountName: orders
      # Time for close() to stop the singletons and leave.
      terminationGracePeriodSeconds: 45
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
            - { name: COTERIE_QUORUM, value: kubernetes }
            - { name: HEALTH_PORT, value: "8080" }
