apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: orders-gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/name: orders-gateway }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          # Without these, the last release's pods and nodes that take no pods would count in the spread.
          matchLabelKeys: [pod-template-hash]
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: { app.kubernetes.io/name: orders-gateway }
      containers:
        - name: gateway
          image: nginx:1.30
          command: [sh, /deploy/gateway.sh]
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - configMapRef: { name: orders-settings }
          env:
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            # In full, since nginx uses no search domains. Twice, since it tries each entry once for a request.
            - name: GATEWAY_REPLICAS
              value: orders.$(NAMESPACE).svc.cluster.local:3000 orders.$(NAMESPACE).svc.cluster.local:3000
            - name: GATEWAY_SECRET
              valueFrom: { secretKeyRef: { name: orders-gateway, key: secret } }
          readinessProbe:
            tcpSocket: { port: http }
            periodSeconds: 2
          livenessProbe:
            tcpSocket: { port: http }
          lifecycle:
            # Every node must stop sending connections here before the process stops taking them.
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: script, mountPath: /deploy, readOnly: true }
            - { name: tokens, mountPath: /etc/nginx/tokens, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: script, configMap: { name: orders-gateway } }
        - { name: tokens, secret: { secretName: orders-tokens } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: orders-gateway
spec:
  selector: { app.kubernetes.io/name: orders-gateway }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orders-gateway
spec:
  maxUnavailable: 1
  # Or a pod that is not ready, as while the database is down, would block its node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: orders-gateway }
