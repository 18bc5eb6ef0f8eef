# First: kubectl create secret generic orders-coterie --from-literal=secret="$(coterie secret)"
apiVersion: v1
kind: Service
metadata:
  name: orders-members
spec:
  # Headless, so that the name resolves to the address of each pod.
  clusterIP: None
  # A pod that is starting, unready or terminating still runs, and the seeds must list every member that does.
  publishNotReadyAddresses: true
  selector:
    app: orders
  ports:
    - { name: coterie-udp, port: 7800, protocol: UDP }
    - { name: coterie-tcp, port: 7800, protocol: TCP }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      # Time for close() to stop the singletons and leave.
      terminationGracePeriodSeconds: 45
      # A majority has to outlive the loss of a node.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: orders
      containers:
        - name: orders
          image: orders:1.0.0 # Your own image.
          command: [node, app.js]
          ports:
            - { containerPort: 7800, protocol: UDP }
            - { containerPort: 7800, protocol: TCP }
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
            - { name: COTERIE_QUORUM, value: seeds }
