version: 2
project_name: aimpipe

builds:
  - main: ./cmd/aimpipe
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets:
      - linux_amd64_v1
      - linux_arm64_v8.0
      - linux_arm_6 # runs on ARMv7 too
      - darwin_amd64_v1
      - darwin_arm64_v8.0
      - windows_amd64_v1
      - windows_arm64_v8.0

universal_binaries:
  - replace: true
    hooks:
      # This is the first hook that runs when every binary exists. A manifest cannot pick a CPU on
      # Windows, so the bundle has the amd64 binary, which Windows 11 on ARM emulates.
      post: >-
        go run ./cmd/aimpipe/internal/bundle --version {{ .Version }} --output dist/aimpipe_{{ .Version }}.mcpb
        darwin={{ .Path }}
        linux-amd64=dist/aimpipe_linux_amd64_v1/aimpipe
        linux-arm64=dist/aimpipe_linux_arm64_v8.0/aimpipe
        linux-arm=dist/aimpipe_linux_arm_6/aimpipe
        windows=dist/aimpipe_windows_amd64_v1/aimpipe.exe

archives:
  - files: [README.md, CHANGELOG.md, docs/*.md]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/*.mcpb

release:
  draft: true
  prerelease: auto
  extra_files:
    - glob: dist/*.mcpb
