# Server-side applies by several managers, with hand updates between them. mod.rs explains the form.

- story: an apply owns what it names
  writes: [apply a: {k: one}, apply b: {j: two}]
  then: {.k: one by a, .j: two by b}
- story: an equal value is shared
  writes: [apply a: {k: one}, apply b: {k: one}]
  then: {.k: one by a b}
- story: another value conflicts, and nothing is written
  writes: [apply a: {k: one}, apply b: {k: two, j: two}]
  refused: conflicts .k
  then: {.k: one by a, .j: absent}
- story: force takes the field from all who shared it
  writes: [apply a: {k: one, j: one}, apply b: {k: one}, force c: {k: two}]
  then: {.k: two by c, .j: one by a}
- story: force shares an equal value
  writes: [apply a: {k: one}, force b: {k: one}]
  then: {.k: one by a b}
- story: a sole owner changes and drops its fields
  writes: [apply a: {k: one, j: one}, apply a: {k: two}]
  then: {.k: two by a, .j: absent}
- story: a shared field cannot be changed by one of its owners
  writes: [apply a: {k: one, j: one}, apply b: {k: one, j: one}, apply a: {k: two, j: two}]
  refused: conflicts .j .k
- story: a shared field stays until its last owner drops it
  writes: [apply a: {k: one, j: one}, apply b: {k: one, j: one}, apply a: {i: one}, apply b: {k: one}]
  then: {.k: one by b, .j: absent}
- story: a field that was taken is not dropped by its former owner
  writes: [apply a: {k: one, j: one}, force b: {k: two}, apply a: {j: one}]
  then: {.k: two by b}

- story: an update takes what it changes, and nothing that it repeats
  writes: [apply a: {k: one, j: one}, patch b: {k: two, j: one}]
  then: {.k: two by b, .j: one by a}
- story: an update removes a field from every owner
  writes: [apply a: {k: one, j: one}, apply b: {k: one}, patch c: {k: null}, apply d: {k: two}]
  then: {.k: two by d}
- story: an update adds to its own entry
  writes: [apply a: {k: one}, patch b: {j: one}, patch b: {i: one}]
  then: {.j: one by b, .i: one by b}
- story: an apply conflicts with an update under its own name
  writes: [apply a: {k: one}, patch a: {k: two}, apply a: {k: one}]
  refused: conflicts .k
- story: an apply does not prune what its own name updated
  writes: [apply a: {k: one}, patch a: {j: one}, apply a: {k: two}]
  then: {.j: one by a}

- story: the items of a keyed list have owners of their own
  in: container
  writes: [apply a: {env: [{name: A, value: one}]}, apply b: {env: [{name: B, value: two}]}]
  then: {".env[A].value": one by a, ".env[B].value": two by b, .image: "app:1 by a b"}
- story: a dropped item goes, with what another has set inside it
  in: container
  writes: [apply a: {env: [{name: A}, {name: B}]}, patch b: {env: [{name: A, value: two}]}, apply a: {env: [{name: B}]}]
  then: {".env[A].name": absent, ".env[A].value": absent}
- story: a dropped item stays while another applies it
  in: container
  writes: [apply a: {env: [{name: A, value: one}]}, apply b: {env: [{name: A}]}, apply a: {}]
  then: {".env[A].name": A by b, ".env[A].value": absent}
- story: order never conflicts
  in: container
  writes: [apply a: {env: [{name: A}, {name: B}]}, apply b: {env: [{name: B}, {name: A}]}]
  then: {".env[A].name": A by a b}
- story: an atomic list conflicts as a whole
  in: container
  writes: [apply a: {args: [one]}, apply b: {args: [one, two]}]
  refused: conflicts .args
- story: an atomic map is replaced as a whole
  in: service
  writes: [apply a: {ports: [{port: 80}], selector: {k: one}}, force b: {selector: {j: two}}]
  then: {.selector: '{"j":"two"} by b'}
- story: a key that is left out has its default, so one port is not two
  in: service
  writes: [apply a: {ports: [{port: 80, name: one}]}, apply b: {ports: [{port: 80, protocol: TCP, name: two}]}]
  refused: conflicts .ports[port=80,protocol="TCP"].name
- story: two items with one key are refused
  in: container
  writes: [apply a: {}, apply a: {env: [{name: A, value: one}, {name: A, value: two}]}]
  refused: invalid
- story: a field that the schema lacks is refused
  in: container
  writes: [apply a: {}, apply a: {imag: "app:2"}]
  refused: invalid

- story: a default has no owner, and is taken with no conflict
  in: spec
  writes: [apply a: {}, apply b: {replicas: 0}]
  then: {.replicas: 0 by b, .revisionHistoryLimit: 10 by nobody}
- story: a dropped field goes back to its default
  in: spec
  writes: [apply a: {replicas: 3}, apply a: {}]
  then: {.replicas: 1 by nobody}
- story: scaling takes the replicas
  in: spec
  writes: [apply a: {replicas: 0}, scale b: {replicas: 2}, apply a: {replicas: 0}]
  refused: conflicts .replicas
- story: a quantity is stored in its canonical form
  in: container
  writes: [apply a: {resources: {limits: {cpu: "0.5"}}}]
  then: {.resources.limits.cpu: 500m by a}
- story: a field that stays can make the result invalid
  in: container
  writes:
  - apply a: {}
  - apply b: {livenessProbe: {tcpSocket: {port: 80}}}
  - force a: {livenessProbe: {httpGet: {port: 80}}}
  refused: invalid
- story: stringData overwrites data with no conflict
  in: secret
  writes: [apply a: {data: {k: b25l}}, apply b: {stringData: {k: two}}]
  then: {.data.k: dHdv by a}
- story: a key that leaves stringData stays in data
  in: secret
  writes: [apply a: {stringData: {k: one, j: one}}, apply a: {stringData: {k: one}}]
  then: {.data.j: b25l by nobody}
