version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # The layers of docs/reference/architecture.md. Tests may reach across them.
    depguard:
      rules:
        foundations:
          list-mode: lax
          files: ["**/internal/{spec,data,tools,ledger,provider,forecast,address,problem,text,wait}/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/front, desc: &below "this folder is below the fronts and both wings"}
            - {pkg: github.com/tranche/tranche/internal/control, desc: *below}
            - {pkg: github.com/tranche/tranche/internal/run, desc: *below}
        control:
          list-mode: lax
          files: ["**/internal/control/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/run, desc: &wings "control and run meet only in the ledger"}
            - {pkg: github.com/tranche/tranche/internal/front, desc: *below}
        run:
          list-mode: lax
          files: ["**/internal/run/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/control, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/front, desc: *below}
            - {pkg: github.com/tranche/tranche/internal/data/dataset, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/data/export, desc: *wings}
        library:
          list-mode: lax
          files: ["**/internal/control/{lifecycle,batches,results,estimate,attachments}/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/data/dataset, desc: &small "the library imports this package, and links no reader or exporter"}
            - {pkg: github.com/tranche/tranche/internal/data/export, desc: *small}
        fronts:
          list-mode: lax
          files: ["**/internal/front/{cli,web}/**", "**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/ledger$, desc: &useCases "go through internal/control or the host"}
            - {pkg: github.com/tranche/tranche/internal/data/dataset, desc: *useCases}
            - {pkg: github.com/tranche/tranche/internal/run, desc: *useCases}
          allow:
            - github.com/tranche/tranche/internal/run/host
        sql:
          list-mode: lax
          files: ["$all", "!**/internal/{ledger,dev,run/cluster,data/database}/**", "!$test"]
          deny:
            - {pkg: database/sql, desc: &ledger "a store's SQL is in internal/ledger, and that for users' databases in internal/data/database"}
            - {pkg: modernc.org/sqlite, desc: *ledger}
            - {pkg: github.com/jackc/pgx, desc: *ledger}
        adapters:
          list-mode: lax
          files: ["$all", "!**/internal/{provider,front/cli}/**", "!**/model/**", "!**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/provider$, desc: &passedDown "models are passed down as model.Model, so that the library links no SDK"}
            - {pkg: github.com/tranche/tranche/model/openai, desc: *passedDown}
            - {pkg: github.com/tranche/tranche/model/anthropic, desc: *passedDown}
            - {pkg: github.com/tranche/tranche/model/gemini, desc: *passedDown}
            - {pkg: github.com/tranche/tranche/model/bedrock, desc: *passedDown}
formatters:
  enable: [gofmt]
