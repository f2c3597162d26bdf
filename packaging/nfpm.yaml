# packaging/build adds the installed files to "contents", which must stay last.
name: cortex
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: devel
priority: optional
maintainer: ${MAINTAINER}
license: LicenseRef-Not-stated
changelog: changelog.yaml
description: |-
  hub that runs coding agents on all your machines
  Cortex runs Claude Code, PI or Codex on this machine, and lets their tools
  work on others. Each of those runs one small client, which the hub installs
  over SSH and keeps up to date.

  The package starts nothing. Each user may set up a hub of their own, which
  runs as systemd user units: see cortex(1).

scripts:
  postinstall: postinstall
  preremove: preremove
  postremove: postremove

overrides:
  deb:
    depends: [ca-certificates, dbus-user-session, openssh-client, systemd (>= 248)]
    recommends: [ripgrep]
    suggests: [bash-completion, bubblewrap]
  rpm:
    depends: [ca-certificates, dbus, openssh-clients, systemd >= 248, systemd-pam]
    recommends: [ripgrep]
    suggests: [bash-completion, bubblewrap]

rpm:
  summary: Hub that runs coding agents on all your machines
  group: Development/Tools
  buildhost: reproducible
  compression: zstd

contents:
  - {src: lintian-overrides, dst: /usr/share/lintian/overrides/cortex, packager: deb, file_info: {mode: 0644}}
  # Debian's zsh looks here, and Fedora's in site-functions.
  - {src: root/usr/share/zsh/site-functions/_cortex, dst: /usr/share/zsh/vendor-completions/_cortex}
