version: 2
project_name: tellwatt

before:
  hooks:
    - sh packaging/completions.sh

builds:
  - main: ./cmd/tellwatt
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/tellwatt/tellwatt/internal/cli.releaseVersion={{.Version}}"]
    targets: [linux_amd64_v1, linux_arm64_v8.0, linux_arm_7, darwin_amd64_v1, darwin_arm64_v8.0, windows_amd64_v1]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README.md, CHANGELOG.md, CONTRIBUTING.md, SECURITY.md, docs/*, completions/*]

nfpms:
  - formats: [deb]
    description: Tells when a 3D printer or robot is not doing the job it was given
    homepage: https://github.com/tellwatt/tellwatt
    maintainer: tellwatt maintainers
    section: utils
    dependencies: [ca-certificates]
    contents:
      - { src: packaging/tellwatt.service, dst: /usr/lib/systemd/system/tellwatt.service }
      - { src: packaging/tellwatt.default, dst: /etc/default/tellwatt, type: config|noreplace }
      - { src: completions/tellwatt.bash, dst: /usr/share/bash-completion/completions/tellwatt }
      - { src: completions/tellwatt.zsh, dst: /usr/share/zsh/vendor-completions/_tellwatt }
      - { src: completions/tellwatt.fish, dst: /usr/share/fish/vendor_completions.d/tellwatt.fish }
      - { src: README.md, dst: /usr/share/doc/tellwatt/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/tellwatt/CHANGELOG.md }
      - { src: CONTRIBUTING.md, dst: /usr/share/doc/tellwatt/CONTRIBUTING.md }
      - { src: SECURITY.md, dst: /usr/share/doc/tellwatt/SECURITY.md }
      - { src: docs, dst: /usr/share/doc/tellwatt/docs, type: tree }
    scripts:
      postinstall: packaging/postinstall.sh
      preremove: packaging/preremove.sh

snapshot:
  version_template: "0.0.0-{{.ShortCommit}}"

changelog:
  disable: true
