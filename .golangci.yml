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
    # Imports point from cli, node and server through ops to the domain, and never back.
    depguard:
      rules:
        domain:
          files: ["**/internal/{audit,auth,base,config,lock,naming,plan,push,quota,timeline}/**", "!**/naming/journal/**", "!$test"]
          deny:
            - &server { pkg: github.com/rollcall-registry/rollcall/internal/server, desc: it is served and knows no protocol }
            - &node { pkg: github.com/rollcall-registry/rollcall/internal/node, desc: only the commands build a node }
            - &cli { pkg: github.com/rollcall-registry/rollcall/internal/cli, desc: only main imports the commands }
            - &ops { pkg: github.com/rollcall-registry/rollcall/internal/ops, desc: operations call what lies below them }
            - { pkg: github.com/rollcall-registry/rollcall/internal/cluster$, desc: the domain knows only peer.Net }
            - { pkg: github.com/rollcall-registry/rollcall/internal/cluster/raftstore, desc: the domain knows only durable.Log }
            - { pkg: google.golang.org/grpc, desc: the domain has no wire formats }
        storage:
          files: ["**/internal/{cluster,naming/journal}/**", "!$test"]
          deny: [*server, *node, *cli, *ops]
        ops:
          files: ["**/internal/ops/**", "!$test"]
          deny:
            - &nacos { pkg: github.com/rollcall-registry/rollcall/internal/server/nacos, desc: only node joins the protocols }
            - &api { pkg: github.com/rollcall-registry/rollcall/internal/server/api, desc: only node joins the protocols }
            - &console { pkg: github.com/rollcall-registry/rollcall/internal/server/console, desc: only node joins the protocols }
            - &xds { pkg: github.com/rollcall-registry/rollcall/internal/server/mesh/xds, desc: only node joins the protocols }
            - &dns { pkg: github.com/rollcall-registry/rollcall/internal/server/mesh/dns, desc: only node joins the protocols }
            - *node
            - *cli
        nacos: { files: ["**/server/nacos/**", "!$test"], deny: [*api, *console, *xds, *dns, *node, *cli] }
        api: { files: ["**/server/api/**", "!$test"], deny: [*nacos, *console, *xds, *dns, *node, *cli] }
        console: { files: ["**/server/console/**", "!$test"], deny: [*nacos, *api, *xds, *dns, *node, *cli] }
        mesh: { files: ["**/server/mesh/**", "!$test"], deny: [*nacos, *api, *console, *node, *cli] }
        commands: { files: ["**/internal/cli/*.go", "!$test"], deny: [*server] }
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
