receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317"}
      http: {endpoint: "127.0.0.1:4318"}
exporters:
  onceward:
    path: ./telemetry # or s3://bucket/prefix
    group_by:
      resource_attributes: [service.name]
service:
  pipelines:
    logs: {receivers: [otlp], exporters: [onceward]}
    traces: {receivers: [otlp], exporters: [onceward]}
    metrics: {receivers: [otlp], exporters: [onceward]}
