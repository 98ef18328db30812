version: "2"
run:
  tests: true
  build-tags: [e2e, compat, resilience]
  timeout: 20m
linters:
  default: none
  enable: [govet, staticcheck, errcheck, errorlint, ineffassign, misspell, unconvert, unused]
  exclusions:
    generated: strict
formatters:
  enable: [gofmt]
  exclusions:
    generated: strict
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
