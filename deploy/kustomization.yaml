# The Kubernetes base. docs/kubernetes.md lists the secrets that it needs, and shows an overlay that names your image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs: { app.kubernetes.io/part-of: idempotent-orders }
    includeTemplates: true

resources:
  - kubernetes/migrate.yaml
  - kubernetes/orders.yaml
  - kubernetes/gateway.yaml

configMapGenerator:
  - name: orders-settings
    envs: [settings.env]
  - name: orders-gateway
    files: [gateway.sh, gateway.conf.template]
