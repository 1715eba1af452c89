# Two replicas on AKS. docs/operations.md has the steps, and the Secret that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tenantry

labels:
  - pairs: {app.kubernetes.io/name: tenantry}
    includeSelectors: true

images:
  - name: tenantry
    newName: registry.example.com/tenantry
    newTag: v0.1.0

resources:
  - kubernetes/serviceaccount.yaml
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/disruptionbudget.yaml

configMapGenerator:
  # Its name changes with its content, so an edit replaces the pods.
  - name: tenantry-config
    files: [kubernetes/tenantry.yaml]
  # Its name stays, since running pods reload the rules.
  - name: tenantry-rules
    files: [rules.yaml]
    options: {disableNameSuffixHash: true}
