version: "2"
run:
  build-tags: [aimdb]
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, mosquitto]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
