version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point from the doors to the domain and never back.
    depguard:
      rules:
        domain:
          files:
            - "**/internal/{auth,clock,config,durable,export,fault,fuzzy,health,liveness,lock,naming,peer,push,registry,roll,timeline}/**"
            - "!$test"
          deny:
            - { pkg: github.com/rollcall-registry/rollcall/internal/ops, desc: operations call the domain }
            - { pkg: github.com/rollcall-registry/rollcall/internal/store, desc: the domain knows only durable.Log }
            - { pkg: github.com/rollcall-registry/rollcall/internal/cluster, desc: the domain knows only peer.Net }
            - { pkg: google.golang.org/grpc, desc: the domain has no wire formats }
        below-the-doors:
          files:
            - "**/internal/**"
            - "!**/internal/{api,bench,cli,console,doctor,mesh,migrate,nacos,node}/**"
            - "!$test"
          deny:
            - &nacos { pkg: github.com/rollcall-registry/rollcall/internal/nacos, desc: only node imports a door }
            - &api { pkg: github.com/rollcall-registry/rollcall/internal/api, desc: only node imports a door }
            - &console { pkg: github.com/rollcall-registry/rollcall/internal/console, desc: only node imports a door }
            - &mesh { pkg: github.com/rollcall-registry/rollcall/internal/mesh, desc: only node imports a door }
            - &cli { pkg: github.com/rollcall-registry/rollcall/internal/cli$, desc: only main imports the commands }
            - &node { pkg: github.com/rollcall-registry/rollcall/internal/node, desc: only the commands build a node }
        nacos:
          files: ["**/internal/nacos/**", "!$test"]
          deny: [*console, *api, *mesh, *cli, *node]
        api:
          files: ["**/internal/api/**", "!$test"]
          deny: [*console, *nacos, *mesh, *cli, *node]
        console:
          files: ["**/internal/console/**", "!$test"]
          deny: [*nacos, *api, *mesh, *cli, *node]
        mesh:
          files: ["**/internal/mesh/**", "!$test"]
          deny: [*console, *nacos, *api, *cli, *node]
        doctor: # A client, which shares the SDKs' wire types.
          files: ["**/internal/doctor/**", "!$test"]
          deny: [*console, *api, *mesh, *cli, *node]
        cli:
          files: ["**/internal/cli/**", "!$test"]
          deny: [*console, *nacos, *api, *mesh]
  exclusions:
    presets:
      - std-error-handling
    rules:
      - { path: _test\.go, linters: [gocognit] }

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/rollcall-registry/rollcall
