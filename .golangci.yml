version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # The layers of docs/architecture.md. Tests may reach across them.
    depguard:
      rules:
        vocabulary:
          list-mode: lax
          files:
            - "**/internal/{attachment,config,confine,document,expression,extsort,forecast,job,price,problem,process,prompt,record,schema,text,wait}/*.go"
            - "**/internal/{dataset,export,ledger,terminal,tool,workspace}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/tranche/tranche, desc: "the lowest packages import only the vocabulary"}
          allow:
            - github.com/tranche/tranche/model$
            - github.com/tranche/tranche/internal/attachment
            - github.com/tranche/tranche/internal/config
            - github.com/tranche/tranche/internal/confine
            - github.com/tranche/tranche/internal/document
            - github.com/tranche/tranche/internal/expression
            - github.com/tranche/tranche/internal/extsort
            - github.com/tranche/tranche/internal/forecast
            - github.com/tranche/tranche/internal/job
            - github.com/tranche/tranche/internal/price
            - github.com/tranche/tranche/internal/problem
            - github.com/tranche/tranche/internal/process
            - github.com/tranche/tranche/internal/prompt
            - github.com/tranche/tranche/internal/record
            - github.com/tranche/tranche/internal/schema
            - github.com/tranche/tranche/internal/text
            - github.com/tranche/tranche/internal/wait
        control:
          list-mode: lax
          files: ["**/internal/{service,web,openaibatch,pipeline,transcript,artifact}/*.go", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/host, desc: &wings "control and execution meet only in the ledger"}
            - {pkg: github.com/tranche/tranche/internal/cluster, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/delivery, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/engine, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/agent, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/gate, desc: *wings}
        execution:
          list-mode: lax
          files: ["**/internal/{host,cluster,delivery,engine,agent,gate}/*.go", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/service, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/web, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/dataset, desc: *wings}
            - {pkg: github.com/tranche/tranche/internal/export, desc: *wings}
        fronts:
          list-mode: lax
          files: ["**/internal/{cli,web}/*.go", "**/cmd/**/*.go", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/ledger, desc: &useCases "go through internal/service or internal/host"}
            - {pkg: github.com/tranche/tranche/internal/dataset, desc: *useCases}
            - {pkg: github.com/tranche/tranche/internal/engine, desc: *useCases}
            - {pkg: github.com/tranche/tranche/internal/gate, desc: *useCases}
        sql:
          list-mode: lax
          files: ["$all", "!**/internal/{ledger,cluster,testenv}/*.go", "!$test"]
          deny:
            - {pkg: database/sql, desc: &ledger "all SQL is in internal/ledger"}
            - {pkg: modernc.org/sqlite, desc: *ledger}
            - {pkg: github.com/jackc/pgx, desc: *ledger}
        adapters:
          list-mode: lax
          files: ["$all", "!**/internal/{provider,cli,batchapi}/**", "!**/model/**", "!**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/tranche/tranche/internal/provider$, desc: &passedDown "models are passed down as model.Model, so that the library links no SDK"}
            - {pkg: github.com/tranche/tranche/model/openai, desc: *passedDown}
            - {pkg: github.com/tranche/tranche/model/anthropic, desc: *passedDown}
            - {pkg: github.com/tranche/tranche/model/gemini, desc: *passedDown}
            - {pkg: github.com/tranche/tranche/model/bedrock, desc: *passedDown}
formatters:
  enable: [gofmt]
