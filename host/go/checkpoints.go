package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"encoding/json"
	"io"
)

// CheckpointStore is a directory of checkpoints, or a savepoint. Reading it fences nobody.
type CheckpointStore struct {
	client    *Client
	directory string
}

// Checkpoints gives the checkpoint store in a directory, which need not exist yet. It works until c is closed.
func (c *Client) Checkpoints(directory string) CheckpointStore {
	return CheckpointStore{c, directory}
}

// Latest gives the latest checkpoint, or nil if there is none.
func (s CheckpointStore) Latest(ctx context.Context) (*Checkpoint, error) {
	return s.Load(ctx, "")
}

// Load gives a retained checkpoint.
func (s CheckpointStore) Load(ctx context.Context, id string) (*Checkpoint, error) {
	var loaded *C.onceward_checkpoint
	err := s.client.object.callShared(ctx, func(client *C.onceward_client) failure {
		return C.onceward_checkpoints_load(client, text(s.directory), textOrNull(id), &loaded)
	})
	if err != nil {
		return nil, err
	}
	return newCheckpoint(loaded)
}

// Delete takes the store over, and deletes one checkpoint. It gives what could not be deleted.
func (s CheckpointStore) Delete(ctx context.Context, id string) ([]Finding, error) {
	return report[[]Finding](ctx, s.client.object.callShared, func(client *C.onceward_client, given result) failure {
		return C.onceward_checkpoints_delete(client, text(s.directory), text(id), given)
	})
}

// DeleteAll takes the store over, publishes what is pending, and deletes all checkpoints. It gives what could not be
// published or deleted.
func (s CheckpointStore) DeleteAll(ctx context.Context) ([]Finding, error) {
	return report[[]Finding](ctx, s.client.object.callShared, func(client *C.onceward_client, given result) failure {
		return C.onceward_checkpoints_delete_all(client, text(s.directory), given)
	})
}

// Savepoint copies the checkpoint id, or with "" the latest, into a new savepoint. It gives the checkpoint's id.
func (s CheckpointStore) Savepoint(ctx context.Context, id string, to CheckpointStore) (string, error) {
	var other *C.onceward_client
	return report[string](ctx, s.client.callWith(to.client, &other), func(client *C.onceward_client, given result) failure {
		return C.onceward_checkpoints_savepoint(client, text(s.directory), textOrNull(id), other, text(to.directory), given)
	})
}

// RestoreOptions are for [CheckpointStore.Restore].
type RestoreOptions struct {
	// ID names a checkpoint other than the latest.
	ID string
	// Claim deletes the original afterwards.
	Claim bool
}

// Restore takes the store over, and saves as its latest a copy of a savepoint, or of another store's checkpoint.
func (s CheckpointStore) Restore(ctx context.Context, from CheckpointStore, options *RestoreOptions) (Saved, error) {
	if options == nil {
		options = &RestoreOptions{}
	}
	var other *C.onceward_client
	return report[Saved](ctx, s.client.callWith(from.client, &other), func(client *C.onceward_client, given result) failure {
		id := textOrNull(options.ID)
		return C.onceward_checkpoints_restore(client, text(s.directory), other, text(from.directory), id, C.bool(options.Claim), given)
	})
}

// RollbackPlan says what going back to an older checkpoint would cost.
type RollbackPlan struct {
	// From is the latest checkpoint, To the one that takes its place, and Dropped all after that.
	From    string   `json:"from"`
	To      string   `json:"to"`
	Dropped []string `json:"dropped"`
	// Repeated are the files that the job will write again. That list is whole if Complete is set.
	Repeated []FileSummary `json:"repeated"`
	Complete bool          `json:"complete"`
	// Unrecoverable are the streams of To that can no longer be resumed.
	Unrecoverable []string `json:"unrecoverable"`
}

// PlanRollback plans to go back to id, or with "" to the newest sound checkpoint before the latest. It changes nothing.
func (s CheckpointStore) PlanRollback(ctx context.Context, id string) (RollbackPlan, error) {
	return report[RollbackPlan](ctx, s.client.object.callShared, func(client *C.onceward_client, given result) failure {
		return C.onceward_checkpoints_plan_rollback(client, text(s.directory), textOrNull(id), given)
	})
}

// RollBack takes the store over, and carries out a plan. It gives what could not be deleted.
func (s CheckpointStore) RollBack(ctx context.Context, plan RollbackPlan) ([]Finding, error) {
	encoded, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	return report[[]Finding](ctx, s.client.object.callShared, func(client *C.onceward_client, given result) failure {
		return C.onceward_checkpoints_roll_back(client, text(s.directory), text(string(encoded)), given)
	})
}

// Checkpoint is a job's saved state, with its blobs and its open streams. It needs no closing.
type Checkpoint struct {
	ID string
	// Streams are in the order in which they were added.
	Streams []Handle
	// Blobs has the size of each, by its name.
	Blobs map[string]int64

	object *object[*C.onceward_checkpoint]
}

func newCheckpoint(loaded *C.onceward_checkpoint) (*Checkpoint, error) {
	if loaded == nil {
		return nil, nil
	}
	free := func(loaded *C.onceward_checkpoint) { C.onceward_checkpoint_free(loaded) }
	checkpoint := &Checkpoint{object: newObject("checkpoint", loaded, free)}

	type summary struct {
		ID      string
		Blobs   map[string]int64
		Streams int
	}
	ctx := context.Background()
	found, err := report[summary](ctx, checkpoint.object.callShared, func(loaded *C.onceward_checkpoint, given result) failure {
		return C.onceward_checkpoint_describe(loaded, given)
	})
	if err != nil {
		return nil, err
	}
	checkpoint.ID = found.ID
	checkpoint.Blobs = found.Blobs

	for index := range found.Streams {
		var handle C.onceward_bytes
		err := checkpoint.object.callShared(ctx, func(loaded *C.onceward_checkpoint) failure {
			return C.onceward_checkpoint_stream(loaded, C.size_t(index), &handle)
		})
		if err != nil {
			return nil, err
		}
		checkpoint.Streams = append(checkpoint.Streams, take(&handle))
	}
	return checkpoint, nil
}

// State reads the whole state.
func (c *Checkpoint) State(ctx context.Context) ([]byte, error) {
	state, err := c.OpenState(ctx)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	return io.ReadAll(state)
}

// OpenState is for a large state. Damage shows as an error no later than the last byte, so trust none before that.
func (c *Checkpoint) OpenState(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, nil)
}

// OpenBlob reads a blob, on the same terms.
func (c *Checkpoint) OpenBlob(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.open(ctx, &name)
}

func (c *Checkpoint) open(ctx context.Context, blob *string) (io.ReadCloser, error) {
	var opened *C.onceward_reader
	err := c.object.callShared(ctx, func(loaded *C.onceward_checkpoint) failure {
		if blob == nil {
			return C.onceward_checkpoint_read(loaded, nil, &opened)
		}
		return C.onceward_checkpoint_read(loaded, text(*blob), &opened)
	})
	if err != nil {
		return nil, err
	}
	free := func(opened *C.onceward_reader) { C.onceward_reader_free(opened) }
	return &reader{newObject("reader", opened, free), ctx}, nil
}

type reader struct {
	object *object[*C.onceward_reader]
	ctx    context.Context
}

func (r *reader) Read(p []byte) (int, error) {
	var count C.size_t
	err := r.object.callAlone(r.ctx, func(opened *C.onceward_reader) failure {
		return C.onceward_reader_read(opened, data(p), size(p), &count)
	})
	if err == nil && int(count) < len(p) {
		err = io.EOF
	}
	return int(count), err
}

func (r *reader) Close() error { return r.object.close() }
