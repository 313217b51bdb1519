package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Finding is a fault that a report names.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Code    Code   `json:"code"`
	Object  string `json:"object"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// FileSummary is a file, named from the store's root, and its size.
type FileSummary struct {
	Target string `json:"target"`
	Bytes  int64  `json:"bytes"`
}

// Status is what is durable, pending and published at a location.
type Status struct {
	// PublishedBytes is the size of the file there, or nil if there is none.
	PublishedBytes *int64 `json:"published_bytes"`
	// DurableBytes is how far a stream to it has been persisted, or nil if that is not on record.
	DurableBytes *int64       `json:"durable_bytes"`
	Sinks        []SinkStatus `json:"sinks"`
	Findings     []Finding    `json:"findings"`
	// JSON is the whole report, as from "onceward status --json".
	JSON json.RawMessage `json:"-"`
}

// SinkStatus is a sink, as of its latest checkpoint.
type SinkStatus struct {
	// State is the directory of its state.
	State string `json:"state"`
	Name  string `json:"name"`
	// Position is that of its source, in hexadecimal.
	Position string `json:"position"`
	// Watermark says that every file with this number or a lower one has been published.
	Watermark uint64 `json:"watermark"`
	// Open are the files that are being filled, with their durable sizes.
	Open []FileSummary `json:"open"`
}

// Verification is what a check of a location has found. All is sound if it has no findings.
type Verification struct {
	Findings []Finding `json:"findings"`
	// JSON is the whole report, as from "onceward verify --json".
	JSON json.RawMessage `json:"-"`
}

// GCReport is what a cleanup has done.
type GCReport struct {
	// DeadBytes could be deleted, and FreedBytes were.
	DeadBytes  int64 `json:"dead_bytes"`
	FreedBytes int64 `json:"freed_bytes"`
	// Failures are what could not be deleted.
	Failures []Finding `json:"failures"`
	// JSON is the whole report, as from "onceward gc --json".
	JSON json.RawMessage `json:"-"`
}

// QueryOptions are for [Client.Status] and [Client.Verify].
type QueryOptions struct {
	// Staging is the directory that streams were given, if any.
	Staging string
	// State is the directory of a sink's state, if that is not beside its files.
	State string
	// Details adds each stream's ranges to a verification.
	Details bool
}

func (o *QueryOptions) settings() settings {
	s := settings{}
	if o == nil {
		return s
	}
	set(s, "staging", o.Staging)
	set(s, "state", o.State)
	set(s, "details", o.Details)
	return s
}

// GCOptions are for [Client.GC].
type GCOptions struct {
	// Staging is the directory that streams were given, if any.
	Staging string
	// DryRun deletes nothing.
	DryRun bool
	// OlderThan, unless it is 0, also gives up the unfinished streams that have been idle so long.
	OlderThan time.Duration
	// Lineage also gives up the unfinished stream with this [HandleInfo.Lineage].
	Lineage string
}

func (o *GCOptions) settings() settings {
	s := settings{}
	if o == nil {
		return s
	}
	set(s, "staging", o.Staging)
	set(s, "dry_run", o.DryRun)
	set(s, "older_than", o.OlderThan)
	set(s, "lineage", o.Lineage)
	return s
}

// Status reports on a file or a directory. The options may be nil.
func (c *Client) Status(ctx context.Context, location string, options *QueryOptions) (Status, error) {
	var status Status
	err := c.inspect(ctx, &status, &status.JSON, func(client *C.onceward_client, given result) failure {
		return C.onceward_client_status(client, text(location), options.settings().text(), given)
	})
	return status, err
}

// Verify checks all that is stored at a location, and writes nothing. Damage is no error, but a finding.
func (c *Client) Verify(ctx context.Context, location string, options *QueryOptions) (Verification, error) {
	var found Verification
	err := c.inspect(ctx, &found, &found.JSON, func(client *C.onceward_client, given result) failure {
		return C.onceward_client_verify(client, text(location), options.settings().text(), nil, given)
	})
	return found, err
}

// GC deletes what is provably ours and dead. What cannot be deleted is no error, but one of the report's failures.
func (c *Client) GC(ctx context.Context, location string, options *GCOptions) (GCReport, error) {
	var done GCReport
	err := c.inspect(ctx, &done, &done.JSON, func(client *C.onceward_client, given result) failure {
		return C.onceward_client_gc(client, text(location), options.settings().text(), given)
	})
	return done, err
}

func (c *Client) inspect(ctx context.Context, into any, whole *json.RawMessage, work func(*C.onceward_client, result) failure) (err error) {
	if *whole, err = report[json.RawMessage](ctx, c.object.callShared, work); err != nil {
		return err
	}
	return json.Unmarshal(*whole, into)
}

// Conformance tries every rule that a [Store] must keep, in a new directory below directory, which it then removes.
// Its error names each rule that is broken.
func (c *Client) Conformance(ctx context.Context, directory string) error {
	type diagnosis struct {
		Checks []struct{ Name, Grade, Detail string }
	}
	found, err := report[diagnosis](ctx, c.object.callShared, func(client *C.onceward_client, given result) failure {
		return C.onceward_client_conformance(client, text(directory), nil, given)
	})
	for _, check := range found.Checks {
		if check.Grade == "failed" {
			err = errors.Join(err, fmt.Errorf("%s: %s", check.Name, check.Detail))
		}
	}
	return err
}
