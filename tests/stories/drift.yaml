# What the analyses say after a deploy and some edits. mod.rs explains the form.

- story: an untouched object is clean, whatever the server filled in
  tools: &all [kubectl-client, kubectl-server, helm3, helm4, flux, argocd-client, argocd-server]
  in: container
  writes: [deploy: {ports: [{containerPort: 80}], resources: {limits: {memory: 1024Mi}}}]
  drift: {}
  findings: []
- story: an edit is reverted
  tools: [kubectl-client, helm3, flux, argocd-client, argocd-server]
  in: container
  writes: [deploy: {}, patch kubectl-set: {image: "app:2"}]
  drift: {.image: changed reverts}
  plan: applies
  findings: [hand-edit]
- story: an edit stops the deploy
  tools: [kubectl-server, helm4]
  in: container
  writes: [deploy: {}, patch kubectl-set: {image: "app:2"}]
  drift: {.image: changed conflicts}
  plan: conflicts
  findings: [hand-edit]
- story: a removal is put back
  tools: *all
  writes: [deploy: {k: one, j: one}, patch kubectl-edit: {j: null}]
  drift: {.j: removed reverts}
  plan: applies
  findings: []
- story: an addition stays
  tools: *all
  in: container
  writes: [deploy: {env: [{name: A}]}, patch k9s: {env: [{name: B, value: one}]}]
  drift: {".env[B]": added leaves}
  plan: applies
- story: kubectl's addition does not outlast Flux
  tools: [flux]
  in: container
  writes: [deploy: {env: [{name: A}]}, patch kubectl-set: {env: [{name: B, value: one}]}]
  drift: {".env[B]": added reverts}
- story: a controller's addition is no drift
  tools: [kubectl-client, helm4]
  writes: [deploy: {k: one}, patch cert-manager-cainjector: {ca: one}]
  drift: {}
  findings: []
- story: an edit that the manifest has caught up with is no drift
  tools: [kubectl-client, kubectl-server, helm3]
  writes: [deploy: {k: one, j: one}, patch kubectl-edit: {k: two}, deploy: {k: two, j: one}]
  drift: {}
  plan: applies
- story: scaling is reverted
  tools: [kubectl-client, helm3, flux]
  in: spec
  writes: [deploy: {replicas: 2}, scale kubectl: {replicas: 3}]
  drift: {.replicas: changed reverts}
  findings: [hand-edit]
- story: scaling conflicts, even with the same name
  tools: [kubectl-server]
  in: spec
  writes: [deploy: {replicas: 2}, scale kubectl: {replicas: 3}]
  drift: {.replicas: changed conflicts}
  plan: conflicts
- story: scaling to zero leaves no owner to conflict with
  tools: [kubectl-server, helm4]
  in: spec
  writes: [deploy: {replicas: 2}, scale kubectl: {replicas: 0}]
  then: {.replicas: 0 by nobody}
  drift: {.replicas: changed reverts}
  plan: applies
- story: an atomic list drifts as one field
  tools: [kubectl-client, flux]
  in: container
  writes: [deploy: {args: [one]}, patch k9s: {args: [one, two]}]
  drift: {.args: changed reverts}
- story: a client-side apply merges even an atomic map
  tools: [kubectl-client, helm3]
  in: service
  writes: [deploy: {ports: [{port: 80}], selector: {k: one}}, patch k9s: {selector: {j: two}}]
  drift: {.selector: changed leaves}
- story: stringData is compared with data
  tools: [kubectl-client, kubectl-server]
  in: secret
  writes: [deploy: {stringData: {k: one, j: one}}, patch kubectl-patch: {data: {k: dHdv}}]
  drift: {.data.k: changed reverts}
  plan: applies
- story: a key that left stringData is an addition
  tools: [kubectl-client]
  in: secret
  writes: [deploy: {stringData: {k: one, j: one}}, deploy: {stringData: {k: one}}]
  drift: {.data.j: added leaves}
  findings: [secret-in-last-applied]
- story: a value in place of a reference makes the deploy fail
  tools: [kubectl-client, helm3, flux]
  in: container
  writes:
  - deploy: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
  - patch k9s: {env: [{name: A, value: one, valueFrom: null}]}
  drift: {".env[A].value": added fails, ".env[A].valueFrom": removed fails}
  plan: invalid
- story: a renumbered port makes two of one name
  tools: [kubectl-client, flux]
  in: service
  writes:
  - deploy: {selector: {app: web}, ports: [{name: http, port: 80}]}
  - patch k9s: {ports: [{port: 80, $patch: delete}, {name: http, port: 81}]}
  drift: {'.ports[port=80,protocol="TCP"]': removed fails, '.ports[port=81,protocol="TCP"]': added fails}
  plan: invalid
- story: a kubectl apply over a tool is drift from that tool
  tools: [helm3, flux, argocd-server]
  writes: [deploy: {k: one, j: one}, kubectl-client: {k: two, j: one}]
  drift: {.k: changed reverts}
- story: the release's record says how Helm applies, and the entries do not
  tools: [helm3]
  writes: [helm4: {k: one, j: one}, deploy: {k: one, j: one}, patch kubectl-edit: {k: two}]
  drift: {.k: changed reverts}

- story: kubectl after its move to server-side apply
  writes: [kubectl-client: {k: one}, kubectl-server: {k: one}]
  deployer: kubectl server-side kubectl
  findings: []
- story: a tool that came after kubectl
  writes: [kubectl-client: {k: one}, flux: {k: two}]
  deployer: flux server-side kustomize-controller
  findings: []
- story: the later of two tools
  writes: [helm4: {k: one}, argocd-server: {k: two}]
  deployer: argocd server-side argocd-controller
  findings: [multiple-deployers]
- story: an applier that holds much, and not one that made a fix
  writes: [apply ci: {k: one, j: one, i: one, h: one}, force hotfix: {k: two}]
  deployer: other server-side ci
- story: one name with two entries
  writes: [apply ci: {k: one}, patch ci: {j: one}]
  deployer: other server-side ci
  findings: [split-manager]
