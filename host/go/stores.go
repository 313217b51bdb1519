package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"math"
	"time"
)

// Forever is a time that never runs out.
const Forever time.Duration = math.MaxInt64

// Secret is a credential. It is not shown when it is printed or logged.
type Secret string

func (Secret) String() string { return "[hidden]" }

// GoString hides it from the verb %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText hides it from encoders.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// S3Options say how to reach buckets. What is not set comes from the standard AWS variables and files.
type S3Options struct {
	// EndpointURL is the server, if it is not AWS.
	EndpointURL string
	// Region is the one to ask first.
	Region string
	// VirtualHosted puts the bucket in that server's host name, and not in the path.
	VirtualHosted bool
	// Key, Secret and Token are fixed credentials.
	Key           string
	Secret, Token Secret
	// CABundle is a PEM file of more authorities to trust.
	CABundle string
	// SSE and SSEKMSKeyID ask for server-side encryption.
	SSE, SSEKMSKeyID string
	// StorageClass and ContentType are those of published objects.
	StorageClass, ContentType string
	// SingleWriter promises that only one writer ever runs, for a server with no conditional writes.
	SingleWriter bool
	// RetryFor is how long a failing request is tried: a minute by default, or [Forever].
	RetryFor time.Duration
	// StallTimeout ends a request that makes no progress for so long.
	StallTimeout time.Duration
	// BytesPerSecond limits the bandwidth.
	BytesPerSecond int64
	// PartSize is the bytes in each part of an upload.
	PartSize int64
	// Concurrency is how many requests are under way at once.
	Concurrency int
}

func (o *S3Options) settings() settings {
	s := settings{}
	if o == nil {
		return s
	}
	set(s, "endpoint_url", o.EndpointURL)
	set(s, "region", o.Region)
	set(s, "virtual_hosted", o.VirtualHosted)
	set(s, "key", o.Key)
	set(s, "secret", string(o.Secret))
	set(s, "token", string(o.Token))
	set(s, "ca_bundle", o.CABundle)
	set(s, "sse", o.SSE)
	set(s, "sse_kms_key_id", o.SSEKMSKeyID)
	set(s, "storage_class", o.StorageClass)
	set(s, "content_type", o.ContentType)
	set(s, "single_writer", o.SingleWriter)
	set(s, "retry_for", o.RetryFor)
	set(s, "stall_timeout", o.StallTimeout)
	set(s, "bwlimit", o.BytesPerSecond)
	set(s, "part_size", o.PartSize)
	set(s, "concurrency", o.Concurrency)
	return s
}

// Stores opens files and clients by their paths or URLs: data/report.csv, file:///data/report.csv or
// s3://bucket/report.csv. It keeps the connections to each bucket, so make one and share it.
type Stores struct {
	object *object[*C.onceward_stores]
}

// NewStores sends no request. The options may be nil.
func NewStores(options *S3Options) (*Stores, error) {
	var stores *C.onceward_stores
	err := call(context.Background(), func() failure {
		return C.onceward_stores_new(options.settings().text(), &stores)
	})
	if err != nil {
		return nil, err
	}
	free := func(stores *C.onceward_stores) { C.onceward_stores_free(stores) }
	return &Stores{newObject("set of stores", stores, free)}, nil
}

// Client gives the client for all below a directory or a prefix. It creates nothing yet, and sends no request.
func (s *Stores) Client(url string) (*Client, error) {
	var client *C.onceward_client
	err := s.object.callShared(context.Background(), func(stores *C.onceward_stores) failure {
		return C.onceward_stores_client(stores, text(url), &client)
	})
	return newClient(client, err)
}

// Open is [Client.Open] for the file at url.
func (s *Stores) Open(ctx context.Context, url string, options *StreamOptions) (*Stream, error) {
	return openStream(ctx, s.object.callShared, func(stores *C.onceward_stores, stream streamResult) failure {
		return C.onceward_stores_open(stores, text(url), options.settings().text(), stream)
	})
}

// Recover is [Client.Recover] for the file at url.
func (s *Stores) Recover(ctx context.Context, url string, handle Handle, options *StreamOptions) (*Stream, error) {
	return openStream(ctx, s.object.callShared, func(stores *C.onceward_stores, stream streamResult) failure {
		return C.onceward_stores_recover(stores, text(url), data(handle), size(handle), options.settings().text(), stream)
	})
}

// Commit is [Client.Commit] for the file at url.
func (s *Stores) Commit(ctx context.Context, url string, handle Handle) (isNew bool, err error) {
	var published C.bool
	err = s.object.callShared(ctx, func(stores *C.onceward_stores) failure {
		return C.onceward_stores_commit(stores, text(url), data(handle), size(handle), &published)
	})
	return bool(published), err
}

// Discard is [Client.Discard] for the file at url.
func (s *Stores) Discard(ctx context.Context, url string, handle Handle) error {
	return s.object.callShared(ctx, func(stores *C.onceward_stores) failure {
		return C.onceward_stores_discard(stores, text(url), data(handle), size(handle))
	})
}

// Close frees it. What it has opened goes on working.
func (s *Stores) Close() error { return s.object.close() }
