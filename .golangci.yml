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
        chat-is-private:
          files: ["$all", "!**/lib/chat/**", "!**/cmd/cortex-chat/**"]
          deny: [{pkg: cortex/lib/chat, desc: use cortex/lib/api}]
        # They take a minute to compile, which only cortex-chat and its tests should pay.
        chat-sdks-stay-in-their-adapters:
          files: ["$all", "!**/lib/chat/slack/**", "!**/lib/chat/feishu/**", "!**/lib/cortextest/messenger/**"]
          deny:
            - {pkg: github.com/slack-go, desc: only lib/chat/slack speaks to Slack}
            - {pkg: github.com/larksuite, desc: only lib/chat/feishu speaks to Feishu}
        web-is-private:
          files: ["$all", "!**/lib/web/**", "!**/cmd/cortex-web/**"]
          deny: [{pkg: cortex/lib/web, desc: use cortex/lib/api}]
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
