package otelexporter

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func parse(text string) (*Config, error) {
	var raw map[string]any
	if err := json.Unmarshal([]byte("{"+text+"}"), &raw); err != nil {
		panic(err)
	}
	config := defaultConfig()
	if err := confmap.NewFromStringMap(raw).Unmarshal(config); err != nil {
		return nil, err
	}
	return config, config.Validate()
}

func TestSettingsThatCannotWorkAreRefusedByName(t *testing.T) {
	for text, words := range map[string]string{
		``: "either path or",
		`"path": "a", "s3uploader": {"s3_bucket": "b"}`:                                                      "either path or",
		`"path": "a", "s3uploader": {"region": "b"}`:                                                         "start the path with s3://",
		`"path": "s3://a", "s3uploader": {"s3_prefix": "b"}`:                                                 "put it in the path",
		`"path": "s3://abc", "s3uploader": {"access_key": "b"}`:                                              "both",
		`"path": "https://host/a"`:                                                                           "https://",
		`"path": "a", "compression": "snappy"`:                                                               "give zstd, gzip or none",
		`"path": "a", "rotation": {"max_backups": 3}`:                                                        "max_backups",
		`"path": "a", "rotation": {"max_megabytes": 0}`:                                                      "rotation::max_megabytes",
		`"path": "a", "rotation": {"max_age": 60}`:                                                           "give a time such as 15m",
		`"path": "a", "partition_format": "../%Y"`:                                                           "partition_format",
		`"path": "a", "partition_format": "%Q"`:                                                              "partition_format",
		`"path": "a", "partition_timezone": "Mars"`:                                                          "partition_timezone",
		`"path": "a", "group_by": {"max_open_files": 5000}`:                                                  "from 1 to 4096",
		`"path": "a", "group_by": {"resource_attributes": [""]}`:                                             "resource_attributes",
		`"path": "a", "deduplication": {"max_records": -1}`:                                                  "max_records",
		`"path": "a", "sending_queue": {"enabled": true}`:                                                    "not durable",
		`"path": "a", "sending_queue": {"storage": "s", "batch": {"flush_timeout": "1s", "sizer": "items"}}`: "sending_queue::batch",
		`"path": "a", "sending_queue": {"storage": "s", "queue_size": 200000}`:                               "max_batches",
		`"path": "a", "sending_queue": {"storage": "s"}, "retry_on_failure": {"max_elapsed_time": "5m"}`:     "would drop",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, words, text)
	}
}

func TestTheSpellingsOfOtherExportersAreTaken(t *testing.T) {
	config := must(parse(`"s3uploader": {"s3_bucket": "logs", "s3_prefix": "/otel/", "region": "eu-west-1"},
		"compression": "GZIP", "partition_format": "%Y/%m/%d/", "sending_queue": {"enabled": false}`))
	require.Equal(t, "s3://logs/otel", config.url())
	require.EqualValues(t, "gzip", config.sinkOptions().Compression)
	require.False(t, config.Queue.HasValue())
	require.True(t, must(parse(`"path": "a", "sending_queue": {"storage": "file_storage"}`)).hasPersistentQueue())
}
