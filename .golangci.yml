version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    depguard:
      rules:
        json:
          files: ["!$test"]
          deny:
            - pkg: encoding/json$
              desc: it ignores case and takes duplicate keys; use github.com/go-json-experiment/json
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1001] # the default, less De Morgan's law
    errorlint:
      errorf: false # %v keeps a cause out of the chain on purpose
  exclusions:
    rules:
      # Clean-up and printing, whose failure leaves nothing to do. Code that writes a file checks Sync or Close.
      - linters: [errcheck]
        text: 'Error return value of `(.*\.(Close|Rollback)|os\.Remove(All)?|fmt\.Fprint(f|ln)?)` is not checked'
      # It takes only the Number type, which the schema library expects.
      - linters: [depguard]
        path: internal/record/exact\.go
      # Tests misspell on purpose.
      - linters: [bodyclose, misspell]
        path: _test\.go

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
