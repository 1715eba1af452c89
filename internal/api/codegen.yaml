package: api
output: api.gen.go
generate:
  models: true
  chi-server: true
  strict-server: true
compatibility:
  always-prefix-enum-values: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
  resolve-type-name-collisions: true
