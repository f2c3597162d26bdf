version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - unconvert
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        # Daemons meet only through the typed clients in lib/api.
        gateway-is-private:
          files: ["$all", "!**/lib/gateway/**", "!**/cmd/cortex-gateway/**"]
          deny: [{pkg: cortex/lib/gateway, desc: use cortex/lib/api}]
        lifecycle-is-private:
          files: ["$all", "!**/lib/lifecycle/**", "!**/cmd/cortex-lifecycle/**"]
          deny: [{pkg: cortex/lib/lifecycle, desc: use cortex/lib/api}]
        runner-is-private:
          files: ["$all", "!**/lib/runner/**", "!**/cmd/cortex-runner/**"]
          deny: [{pkg: cortex/lib/runner, desc: use cortex/lib/api}]
        device-knows-no-hub:
          files: ["**/client/**", "**/cmd/cortex-client/**"]
          deny:
            - {pkg: cortex/lib/api, desc: the device speaks only cortex/lib/wire}
            - {pkg: cortex/lib/service, desc: the device is no systemd service}
            - {pkg: cortex/lib/machines, desc: the registry is the hub's}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cortex]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
