version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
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
    errorlint:
      errorf: false # %v keeps a cause out of the chain on purpose
  exclusions:
    rules:
      # Clean-up and printing, whose failure leaves nothing to do. Code that writes a file checks Sync or Close.
      - linters: [errcheck]
        text: 'Error return value of `(.*\.(Close|Rollback)|os\.Remove(All)?|fmt\.Fprint(f|ln)?)` is not checked'
      - linters: [bodyclose]
        path: _test\.go

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
