package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"time"
)

// Compression is how a sink compresses its files. The standard tools read them.
type Compression string

// Each adds its own ending to the names of files.
const (
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
)

// SinkOptions are for [Client.Sink]. All but the name and the state may change from one run to the next.
type SinkOptions struct {
	// Name lets sinks share a directory. This one has its own state, and writes part-<name>-<number>.
	Name string
	// Suffix ends the name of each file, as .jsonl does.
	Suffix string
	// Header starts each file. Give it its line ending.
	Header      string
	Compression Compression
	// RollSize is the most bytes in a file, as stored: 128 MiB by default.
	RollSize int64
	// RollAge ends a file so long after its first record: 15 minutes by default.
	RollAge time.Duration
	// RollIdle ends a file so long after its last record: a minute by default.
	RollIdle time.Duration
	// MaxOpen is how many files are open at once: 128 by default. One more ends the one written longest ago.
	MaxOpen int
	// AssumePublished settles the codes gone and unconfirmed: a consumer has the pending file.
	AssumePublished bool
	// Restore is the last checkpoint that your coordinator completed, or 0 for none. See [Sink.Prepare].
	Restore *uint64
	// StateClient, unless it is nil, keeps the state below its StateDirectory, and not beside the files.
	StateClient    *Client
	StateDirectory string
}

func (o *SinkOptions) settings() settings {
	s := settings{}
	set(s, "name", o.Name)
	set(s, "suffix", o.Suffix)
	set(s, "header", o.Header)
	set(s, "compression", o.Compression)
	set(s, "roll_size", o.RollSize)
	set(s, "roll_age", o.RollAge)
	set(s, "roll_idle", o.RollIdle)
	set(s, "max_open", o.MaxOpen)
	set(s, "assume_published", o.AssumePublished)
	set(s, "restore", o.Restore)
	return s
}

// PartitionName makes key=value, one part of a partition. Both are escaped, so that no text can leave its directory.
func PartitionName(key, value string) (string, error) {
	var name C.onceward_bytes
	bytes := []byte(value)
	err := call(context.Background(), func() failure {
		return C.onceward_partition_name(text(key), data(bytes), size(bytes), &name)
	})
	return string(take(&name)), err
}

// CheckPartition fails for a partition that a sink would refuse.
func CheckPartition(partition string) error {
	return call(context.Background(), func() failure { return C.onceward_partition_check(text(partition)) })
}
