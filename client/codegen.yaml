package: client
output: client.gen.go
generate:
  models: true
  client: true
compatibility:
  always-prefix-enum-values: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  resolve-type-name-collisions: true
  response-type-suffix: Result
