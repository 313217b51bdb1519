type: onceward
display_name: onceward Exporter
description: Writes OTLP JSON lines to a disk or S3, durably and with each batch once.

status:
  class: exporter
  stability:
    beta: [traces, metrics, logs]

sending_queue:
  support: has_overrides
  rationale: A batch is acknowledged only once it is durable, and batches that wait share a checkpoint.
  overrides:
    enabled: false
    num_consumers: 100
    batch:
      enabled: false

tests:
  config:
    path: testdata/lifecycle
  # The generated tests would write to the source directory, and exporter_test.go has their like.
  skip_lifecycle: true

attributes:
  exporter:
    description: The id of the exporter.
    type: string
  signal:
    description: The kind of data.
    type: string
    enum: [logs, metrics, traces]

telemetry:
  metrics:
    exporter_onceward_checkpoint_duration:
      enabled: true
      stability: development
      description: How long each checkpoint took that batches were waiting for.
      unit: s
      histogram:
        value_type: double
        bucket_boundaries: [0.001, 0.005, 0.025, 0.1, 0.25, 1, 5, 30]
      attributes: [exporter, signal]
    exporter_onceward_duplicate_items:
      enabled: true
      stability: development
      description: Log records, spans and data points that were delivered again, and not stored again.
      unit: "{item}"
      sum:
        value_type: int
        monotonic: true
      attributes: [exporter, signal]
    exporter_onceward_evicted_files:
      enabled: true
      stability: development
      description: Files that ended early, because too many were open.
      unit: "{file}"
      sum:
        value_type: int
        monotonic: true
      attributes: [exporter, signal]
    exporter_onceward_published_files:
      enabled: true
      stability: development
      description: Files that have appeared.
      unit: "{file}"
      sum:
        value_type: int
        monotonic: true
      attributes: [exporter, signal]
    exporter_onceward_published_size:
      enabled: true
      stability: development
      description: The size of those files, as stored.
      unit: By
      sum:
        value_type: int
        monotonic: true
      attributes: [exporter, signal]
    exporter_onceward_store_failures:
      enabled: true
      stability: development
      description: Times that the store could not be opened or written.
      unit: "{failure}"
      sum:
        value_type: int
        monotonic: true
      attributes: [exporter, signal]
