extensions:
  file_storage: {directory: ./state, create_directory: true, fsync: true}
receivers:
  file_log:
    include: [./app.log]
    start_at: beginning
    storage: file_storage
    retry_on_failure: {enabled: true, max_elapsed_time: 0}
    include_file_path: true
    include_file_record_offset: true
    operators:
      - type: add
        field: attributes["log.record.uid"]
        value: EXPR(attributes["log.file.path"] + ":" + string(attributes["log.file.record_offset"]))
exporters:
  onceward:
    path: ./telemetry
service:
  extensions: [file_storage]
  pipelines:
    logs: {receivers: [file_log], exporters: [onceward]}
