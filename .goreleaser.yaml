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
    hooks:
      post:
        - cmd: python3 -m pip wheel -q --no-deps -w dist/wheels ./python
          env:
            - GOOS={{ .Os }}
            - GOARCH={{ .Arch }}
            - TRANCHE_WHEEL_PROGRAM={{ .Path }}
            - TRANCHE_WHEEL_VERSION={{ .Major }}.{{ .Minor }}.{{ .Patch }}{{ if .IsSnapshot }}.dev0{{ end }}

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - LICENSE
      - docs/*.md
      - docs/**/*.md
      - docs/*.json
      - docs/images/*
      - examples/tickets.csv
      - {src: build/THIRD_PARTY_LICENSES, strip_parent: true}
      - {src: build/man/*, dst: man, strip_parent: true}
      - {src: build/completions/*, dst: completions, strip_parent: true}

checksum:
  name_template: checksums.txt
  extra_files: [{glob: dist/wheels/*.whl}]

release:
  extra_files: [{glob: dist/wheels/*.whl}]
