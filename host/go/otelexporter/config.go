package otelexporter

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"onceward"
)

// Config is the exporter's settings.
type Config struct {
	// Path is a directory, or a URL such as s3://bucket/prefix. Each signal has a directory below it.
	Path string `mapstructure:"path"`
	// Name lets Collectors share a path. Of two with the same name, the later one fences the other.
	Name string `mapstructure:"name"`
	// Compression is zstd, gzip or none.
	Compression string `mapstructure:"compression"`
	// PartitionFormat is a strftime pattern for the directories of a batch's time of arrival. It may be empty.
	PartitionFormat   string `mapstructure:"partition_format"`
	PartitionTimezone string `mapstructure:"partition_timezone"`
	// Timeout is how long a sender on the network waits before it is told to try again. With 0 it has no end.
	Timeout time.Duration `mapstructure:"timeout"`
	// AssumePublished settles the errors gone and unconfirmed: a consumer has the file. It is for one run.
	AssumePublished bool `mapstructure:"assume_published"`

	Rotation      Rotation                                                 `mapstructure:"rotation"`
	GroupBy       GroupBy                                                  `mapstructure:"group_by"`
	S3Uploader    S3Uploader                                               `mapstructure:"s3uploader"`
	Deduplication Deduplication                                            `mapstructure:"deduplication"`
	Queue         configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry         configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

// Rotation says when a file ends, and appears.
type Rotation struct {
	// MaxMegabytes is its size as stored, in MiB.
	MaxMegabytes int64 `mapstructure:"max_megabytes"`
	// MaxAge is the time since its first batch.
	MaxAge time.Duration `mapstructure:"max_age"`
}

// GroupBy parts the data by resource attributes.
type GroupBy struct {
	// ResourceAttributes each add a level of directories, named key=value.
	ResourceAttributes []string `mapstructure:"resource_attributes"`
	// MaxOpenFiles is for each signal. One more ends the file that was written longest ago.
	MaxOpenFiles int `mapstructure:"max_open_files"`
}

// S3Uploader says how to reach a bucket. What is not set comes from the standard AWS variables and files.
type S3Uploader struct {
	// Bucket and Prefix may stand in place of the path.
	Bucket         string              `mapstructure:"s3_bucket"`
	Prefix         string              `mapstructure:"s3_prefix"`
	Region         string              `mapstructure:"region"`
	Endpoint       string              `mapstructure:"endpoint"`
	ForcePathStyle bool                `mapstructure:"s3_force_path_style"`
	StorageClass   string              `mapstructure:"storage_class"`
	AccessKey      configopaque.String `mapstructure:"access_key"`
	SecretKey      configopaque.String `mapstructure:"secret_key"`
	CABundle       string              `mapstructure:"ca_bundle"`
	SSE            string              `mapstructure:"sse"`
	SSEKMSKeyID    string              `mapstructure:"sse_kms_key_id"`
	// SingleWriter promises that only one Collector ever runs, for a server with no conditional writes.
	SingleWriter bool `mapstructure:"single_writer"`
}

// Deduplication bounds what each signal remembers of the data that it has stored.
type Deduplication struct {
	MaxBatches int `mapstructure:"max_batches"`
	// MaxRecords is for log records with a log.record.uid.
	MaxRecords int `mapstructure:"max_records"`
}

// More would make each start slow, since all of it is read then.
const mostRemembered = 10_000_000

func defaultConfig() *Config {
	queue := exporterhelper.NewDefaultQueueConfig()
	// Each waits for its checkpoint, so this is how many batches can share one.
	queue.NumConsumers = 100
	queue.Batch = configoptional.Default(*queue.Batch.GetOrInsertDefault())

	// A receiver such as filelog, or the queue, drops what is refused.
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval = time.Second
	retry.MaxInterval = 10 * time.Second
	retry.MaxElapsedTime = 0

	return &Config{
		Compression:       "zstd",
		PartitionFormat:   "year=%Y/month=%m/day=%d/hour=%H",
		PartitionTimezone: "UTC",
		Timeout:           10 * time.Second,
		Rotation:          Rotation{MaxMegabytes: 128, MaxAge: 15 * time.Minute},
		GroupBy:           GroupBy{MaxOpenFiles: 128},
		S3Uploader:        S3Uploader{ForcePathStyle: true},
		Deduplication:     Deduplication{MaxBatches: 100_000, MaxRecords: 500_000},
		Queue:             configoptional.Default(queue),
		Retry:             retry,
	}
}

// Validate checks all that needs no store. The rest is checked at the start.
func (c *Config) Validate() error {
	var problems []error
	require := func(holds bool, problem string) {
		if !holds {
			problems = append(problems, errors.New(problem))
		}
	}
	within := func(name string, value, most int64) {
		require(1 <= value && value <= most, fmt.Sprintf("%s is %d; give a number from 1 to %d", name, value, most))
	}

	require((c.Path == "") != (c.S3Uploader.Bucket == ""), "give either path or s3uploader::s3_bucket")
	require(c.S3Uploader.Prefix == "" || c.Path == "", "s3uploader::s3_prefix goes with s3_bucket; put it in the path")
	require(c.isOnS3() || c.S3Uploader == defaultConfig().S3Uploader,
		"s3uploader is set, and the path is on a disk; start the path with s3://")
	_, isKnown := compressions[strings.ToLower(c.Compression)]
	require(isKnown, fmt.Sprintf("compression is %q; give zstd, gzip or none", c.Compression))
	require(c.Timeout >= 0, "timeout is negative; give 0 for none")
	require(c.Rotation.MaxAge >= time.Second, "rotation::max_age is under a second; give a time such as 15m")
	within("rotation::max_megabytes", c.Rotation.MaxMegabytes, math.MaxInt32)
	within("group_by::max_open_files", int64(c.GroupBy.MaxOpenFiles), 4096)
	within("deduplication::max_batches", int64(c.Deduplication.MaxBatches), mostRemembered)
	within("deduplication::max_records", int64(c.Deduplication.MaxRecords), mostRemembered)

	if queue := c.Queue.Get(); queue != nil {
		require(queue.StorageID != nil || queue.WaitForResult,
			"a sending_queue in memory acknowledges what is not durable; give it storage or wait_for_result, or remove it")
		require(!queue.Batch.HasValue(),
			"sending_queue::batch hides which batches are repeats; remove it, since batches share checkpoints and files anyway")
	}
	if c.hasPersistentQueue() {
		queue := c.Queue.Get()
		require(c.Retry.Enabled && c.Retry.MaxElapsedTime == 0,
			"the sending_queue would drop acknowledged data; leave retry_on_failure enabled, with max_elapsed_time 0")
		// After a kill, a batch that was under way goes to the back of the queue.
		require(queue.Sizer != exporterhelper.RequestSizerTypeRequests || queue.QueueSize <= int64(c.Deduplication.MaxBatches),
			"a batch could be forgotten while it is queued; raise deduplication::max_batches to sending_queue::queue_size")
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}

	if _, err := newPartitioner(c); err != nil {
		return err
	}
	client, err := c.newClient()
	if err != nil {
		return err
	}
	return client.Close()
}

var compressions = map[string]onceward.Compression{"zstd": onceward.Zstd, "gzip": onceward.Gzip, "none": "", "": ""}

func (c *Config) hasPersistentQueue() bool {
	return c.Queue.HasValue() && c.Queue.Get().StorageID != nil
}

func (c *Config) url() string {
	if c.Path != "" {
		return c.Path
	}
	return "s3://" + c.S3Uploader.Bucket + "/" + strings.Trim(c.S3Uploader.Prefix, "/")
}

func (c *Config) isOnS3() bool {
	return strings.HasPrefix(strings.ToLower(c.url()), "s3://")
}

// newClient sends no request.
func (c *Config) newClient() (*onceward.Client, error) {
	s3 := c.S3Uploader
	stores, err := onceward.NewStores(&onceward.S3Options{
		EndpointURL:   s3.Endpoint,
		Region:        s3.Region,
		VirtualHosted: !s3.ForcePathStyle,
		Key:           string(s3.AccessKey),
		Secret:        onceward.Secret(s3.SecretKey),
		CABundle:      s3.CABundle,
		SSE:           s3.SSE,
		SSEKMSKeyID:   s3.SSEKMSKeyID,
		StorageClass:  s3.StorageClass,
		SingleWriter:  s3.SingleWriter,
	})
	if err != nil {
		return nil, err
	}
	defer stores.Close()
	return stores.Client(c.url())
}

func (c *Config) sinkOptions() *onceward.SinkOptions {
	return &onceward.SinkOptions{
		Name:        c.Name,
		Suffix:      ".jsonl",
		Compression: compressions[strings.ToLower(c.Compression)],
		RollSize:    c.Rotation.MaxMegabytes << 20,
		RollAge:     c.Rotation.MaxAge,
		// A slow source must not get a file for each batch.
		RollIdle:        c.Rotation.MaxAge,
		MaxOpen:         c.GroupBy.MaxOpenFiles,
		AssumePublished: c.AssumePublished,
	}
}

// idleInterval is how often an idle exporter ends files whose time is up, and looks for a successor.
func (c *Config) idleInterval() time.Duration {
	if c.isOnS3() {
		return min(10*time.Second, c.Rotation.MaxAge)
	}
	return time.Second
}
