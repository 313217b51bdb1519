dist:
  name: otelcol
  output_path: ./collector
  cgo_enabled: true
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/filelogreceiver v0.165.0
extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.165.0
replaces:
  - onceward => ../onceward-go
exporters:
  - gomod: onceward/otelexporter v0.1.0
    path: ./onceward-go/otelexporter
