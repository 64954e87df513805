# What each deployment tool's writes do that a plain apply does not. mod.rs explains the form.

- story: a server-side deploy prunes its own fields only
  tools: [kubectl-server, helm4, flux, argocd-server]
  writes: [deploy: {k: one, j: one}, patch k9s: {i: one}, deploy: {k: two}]
  then: {.k: two by deployer, .j: absent, .i: one by k9s}
- story: some tools stop at an edit
  tools: [kubectl-server, helm4]
  writes: [deploy: {k: one, j: one}, patch k9s: {k: two}, deploy: {k: one, j: one}]
  refused: conflicts .k
- story: others force it
  tools: [flux, argocd-server]
  writes: [deploy: {k: one, j: one}, patch k9s: {k: two}, deploy: {k: one, j: one}]
  then: {.k: one by deployer}
- story: most tools leave what kubectl added
  tools: [kubectl-server, helm4, argocd-server]
  writes: [deploy: {k: one}, patch kubectl-edit: {j: one}, deploy: {k: one}]
  then: {.j: one by kubectl-edit}

- story: Flux deletes what any kubectl added, and leaves the name that its docs give
  writes:
  - flux: {k: one}
  - patch kubectl-edit: {j: one}
  - apply kubectl: {i: one}
  - patch flux-client-side-apply: {h: one}
  - flux: {k: one}
  then: {.j: absent, .i: absent, .h: one by flux-client-side-apply}
- story: Flux leaves what kubectl scaled
  in: spec
  writes: [flux: {replicas: 0}, scale kubectl: {replicas: 2}, flux: {}]
  then: {.replicas: 2 by kubectl}
- story: Flux adopts a client-side applied object whole
  writes: [kubectl-client: {k: one, j: one}, flux: {k: one}]
  then: {.k: one by kustomize-controller, .j: absent}
- story: Argo CD deletes what a client-side kubectl apply added
  writes: [argocd-server: {k: one}, kubectl-client: {k: one, j: one}, argocd-server: {k: one}]
  then: {.j: absent}
- story: Helm takes its own fields along to server-side apply
  writes: [helm3: {k: one, j: one}, helm4: {k: two}]
  then: {.k: two by helm, .j: absent}
- story: Helm 3 overwrites an edit to a release of Helm 4
  writes: [helm4: {k: one}, patch kubectl-edit: {k: two}, helm3: {k: one}]
  then: {.k: one by helm}
