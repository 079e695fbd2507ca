version: 2
project_name: tranche

before:
  hooks:
    - go run ./internal/dev/release build

builds:
  - main: ./cmd/tranche
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    ldflags: ["-s -w -X github.com/tranche/tranche/internal/front/cli.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - LICENSE
      - docs/*.md
      - docs/*.json
      - docs/images/*
      - examples/tickets.csv
      - {src: build/THIRD_PARTY_LICENSES, strip_parent: true}
      - {src: build/man/*, dst: man, strip_parent: true}
      - {src: build/completions/*, dst: completions, strip_parent: true}

checksum:
  name_template: checksums.txt
