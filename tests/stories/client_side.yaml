# Client-side applies, and kubectl's move from them to server-side apply. mod.rs explains the form.

- story: a field that left the manifest goes, and an addition stays
  tools: [kubectl-client, helm3, argocd-client]
  writes: [deploy: {k: one, j: one}, patch a: {i: one}, deploy: {k: two}]
  then: {.k: two by deployer, .j: absent, .i: one by a}
- story: an edit is overwritten with no conflict
  tools: [kubectl-client, helm3, argocd-client]
  writes: [deploy: {k: one}, force a: {k: two}, deploy: {k: one}]
  then: {.k: one by deployer}
- story: a field that left the manifest goes, whoever holds it now
  tools: [kubectl-client, helm3, argocd-client]
  writes: [deploy: {k: one, j: one}, force a: {j: two}, deploy: {k: one}]
  then: {.j: absent}
- story: a value that is already there is not taken
  tools: [kubectl-client, helm3]
  writes: [deploy: {k: one}, patch a: {k: two}, deploy: {k: two}]
  then: {.k: two by a}
- story: a creation owns its defaults
  tools: [kubectl-client, helm3]
  in: spec
  writes: [deploy: {}]
  then: {.replicas: 1 by deployer}
- story: replicas that leave the manifest drop to one, although they were scaled
  tools: [kubectl-client]
  in: spec
  writes: [deploy: {replicas: 2}, scale a: {replicas: 5}, deploy: {}]
  then: {.replicas: 1 by deployer}
- story: a keyed list merges, and any other is replaced
  tools: [kubectl-client, helm3]
  in: container
  writes:
  - deploy: {args: [one], env: [{name: A}]}
  - patch a: {args: [one, two], env: [{name: B}]}
  - deploy: {args: [one], env: [{name: A}]}
  then: {.args: '["one"] by deployer', ".env[B].name": B by a}
- story: a key that leaves stringData stays in data
  tools: [kubectl-client]
  in: secret
  writes: [deploy: {stringData: {k: one, j: one}}, deploy: {stringData: {k: one}}]
  then: {.data.j: b25l by deployer}

- story: kubectl moves its fields to server-side apply, and prunes them
  writes: [kubectl-client: {k: one, j: one}, kubectl-server: {k: one}]
  then: {.k: one by kubectl, .j: absent}
- story: kubectl may change what still has its last-applied value
  writes: [kubectl-client: {k: one}, kubectl-server: {k: two}]
  then: {.k: two by kubectl}
- story: but not what was edited since
  writes: [kubectl-client: {k: one, j: one}, patch kubectl-edit: {j: two}, kubectl-server: {k: two, j: one}]
  refused: conflicts .j
- story: the move leaves what others added
  writes: [kubectl-client: {k: one}, patch kubectl-edit: {j: one}, kubectl-server: {k: one}]
  then: {.j: one by kubectl-edit}
- story: the move gives up the defaults
  in: spec
  writes: [kubectl-client: {}, kubectl-server: {}]
  then: {.revisionHistoryLimit: 10 by nobody}
- story: the server excuses no other name
  writes: [kubectl-client: {k: one}, apply a: {k: two}]
  refused: conflicts .k
- story: a bare request under kubectl's name is excused, and moves nothing
  writes: [kubectl-client: {k: one, j: one}, apply kubectl: {k: two}]
  then: {.k: two by kubectl, .j: one by kubectl-client-side-apply}
