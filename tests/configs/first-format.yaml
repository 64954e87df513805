# The team's file as it was first released, with every key. Later releases must read it alike, so it is never edited.
managers:
- {name: "kube-controller-*", class: controller, description: our control plane}
- name: kubectl-set
  class: manual
accept:
- {kind: Deployment, namespace: default, name: web, field: .spec.replicas, manager: kubectl, reason: sale week, until: 2027-01-15}
- name: "w*"
  field: env[DEBUG]
  reason: >
    chasing a leak
    in checkout
