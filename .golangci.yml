version: "2"

run:
  build-tags: [live]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
    gocognit:
      min-complexity: 30
    depguard:
      rules:
        badger-only-in-index:
          files: ["$all", "!**/index/*.go"]
          deny:
            - { pkg: github.com/dgraph-io/badger, desc: only index/ knows Badger }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/replforensics/replforensics]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
