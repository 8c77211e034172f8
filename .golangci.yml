version: "2"

run:
  build-tags: [live, opensearch]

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
        timeline:
          list-mode: lax
          files: ["${base-path}/timeline/*.go", "!$test"]
          deny:
            - { pkg: github.com/replforensics/replforensics, desc: timeline imports nothing of ours }
        index:
          list-mode: lax
          files: ["${base-path}/index/*.go", "!$test"]
          allow:
            - github.com/replforensics/replforensics/timeline
          deny:
            - { pkg: github.com/replforensics/replforensics, desc: index imports only timeline }
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/{bucket,event,msgpack,phrase,plain,scan,version,wal}/**.go", "!$test"]
          allow:
            - github.com/replforensics/replforensics/timeline
            - github.com/replforensics/replforensics/internal/bucket$
            - github.com/replforensics/replforensics/internal/event/
            - github.com/replforensics/replforensics/internal/msgpack$
            - github.com/replforensics/replforensics/internal/phrase$
            - github.com/replforensics/replforensics/internal/plain$
            - github.com/replforensics/replforensics/internal/scan$
            - github.com/replforensics/replforensics/internal/version$
            - github.com/replforensics/replforensics/internal/wal$
          deny:
            - { pkg: github.com/replforensics/replforensics, desc: a leaf imports only timeline and other leaves }
        parsers:
          list-mode: lax
          files: ["${base-path}/parsers/**.go", "!$test"]
          allow:
            - github.com/replforensics/replforensics/parsers$
            - github.com/replforensics/replforensics/timeline
            - github.com/replforensics/replforensics/internal/bucket$
            - github.com/replforensics/replforensics/internal/event/
            - github.com/replforensics/replforensics/internal/msgpack$
            - github.com/replforensics/replforensics/internal/phrase$
            - github.com/replforensics/replforensics/internal/plain$
            - github.com/replforensics/replforensics/internal/scan$
            - github.com/replforensics/replforensics/internal/version$
            - github.com/replforensics/replforensics/internal/wal$
          deny:
            - { pkg: github.com/replforensics/replforensics, desc: a parser imports only timeline and leaves }
        detectors:
          list-mode: lax
          files: ["${base-path}/detectors/**.go", "!$test"]
          allow:
            - github.com/replforensics/replforensics/detectors$
            - github.com/replforensics/replforensics/timeline
            - github.com/replforensics/replforensics/internal/bucket$
            - github.com/replforensics/replforensics/internal/event/
            - github.com/replforensics/replforensics/internal/msgpack$
            - github.com/replforensics/replforensics/internal/phrase$
            - github.com/replforensics/replforensics/internal/plain$
            - github.com/replforensics/replforensics/internal/scan$
            - github.com/replforensics/replforensics/internal/version$
            - github.com/replforensics/replforensics/internal/wal$
          deny:
            - { pkg: github.com/replforensics/replforensics, desc: a detector imports only timeline and leaves }
        no-network:
          files: ["$all", "!$test", "!**/internal/live/**"]
          deny:
            - { pkg: net$, desc: the product has no network code }
            - { pkg: net/http, desc: the product has no network code }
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
