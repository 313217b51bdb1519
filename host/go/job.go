package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"io"
	"runtime/cgo"
	"unsafe"
)

// JobOptions are for [CheckpointStore.TakeOver].
type JobOptions struct {
	// Retain is how many checkpoints are kept. With 0 the store keeps its setting.
	Retain int
	// AssumePublished settles the codes gone and unconfirmed: a consumer has the pending file.
	AssumePublished bool
}

func (o *JobOptions) settings() settings {
	s := settings{}
	if o == nil {
		return s
	}
	set(s, "retain", o.Retain)
	set(s, "assume_published", o.AssumePublished)
	return s
}

// Job is the one writer of a checkpoint store. Once another takes over, every call is [ErrFenced].
//
// Open streams and write to them. Then [Job.Save] your source's position together with their handles, which publishes
// the sealed ones. Repeat that, and at the end [Job.Finish].
type Job struct {
	object *object[*C.onceward_job]
}

// TakeOver fences the store's writer, and publishes what it left pending. latest is nil if there is no checkpoint.
// Otherwise move your source to the position in its state, and [Job.Recover] each of its streams.
func (s CheckpointStore) TakeOver(ctx context.Context, options *JobOptions) (job *Job, latest *Checkpoint, err error) {
	var owner *C.onceward_job
	var loaded *C.onceward_checkpoint
	err = s.client.object.callShared(ctx, func(client *C.onceward_client) failure {
		return C.onceward_checkpoints_take_over(client, text(s.directory), options.settings().text(), &owner, &loaded)
	})
	if err != nil {
		return nil, nil, err
	}
	job = &Job{newObject("job", owner, func(owner *C.onceward_job) { C.onceward_job_free(owner) })}
	if latest, err = newCheckpoint(loaded); err != nil {
		job.Close()
		return nil, nil, err
	}
	return job, latest, nil
}

// Open is [Client.Open] for a stream that the job's checkpoints publish. Cleanup spares it until it is closed. After
// that it lives on only if the next checkpoint to be begun has its handle.
func (j *Job) Open(ctx context.Context, target string, options *StreamOptions) (*Stream, error) {
	return openStream(ctx, j.object.callAlone, func(job *C.onceward_job, stream streamResult) failure {
		return C.onceward_job_open(job, text(target), options.settings().text(), stream)
	})
}

// Recover is [Client.Recover] for one of a checkpoint's streams, on the same terms.
func (j *Job) Recover(ctx context.Context, handle Handle, options *StreamOptions) (*Stream, error) {
	return openStream(ctx, j.object.callAlone, func(job *C.onceward_job, stream streamResult) failure {
		return C.onceward_job_recover(job, data(handle), size(handle), options.settings().text(), stream)
	})
}

// Contents is all of a checkpoint that has no blobs.
type Contents struct {
	// State says where your source is.
	State []byte
	// Streams are persisted, and go on after this checkpoint.
	Streams []Handle
	// Files are sealed, and are published once it is saved.
	Files []Handle
}

// Saved is a checkpoint that has been saved.
type Saved struct {
	ID string `json:"id"`
	// CleanupFailures are what could not be deleted. The next checkpoint tries again.
	CleanupFailures []Finding `json:"cleanup_failures"`
}

// Save begins a checkpoint, fills it and saves it. It fails as [Draft.Save] does.
func (j *Job) Save(ctx context.Context, contents Contents) (Saved, error) {
	draft, err := j.Begin(ctx)
	if err != nil {
		return Saved{}, err
	}
	defer draft.Close()

	if _, err := draft.Write(contents.State); err != nil {
		return Saved{}, err
	}
	for _, stream := range contents.Streams {
		if err := draft.AddStream(stream); err != nil {
			return Saved{}, err
		}
	}
	for _, file := range contents.Files {
		if err := draft.AddFile(file); err != nil {
			return Saved{}, err
		}
	}
	return draft.Save(ctx)
}

// Begin starts a checkpoint that has blobs or a large state. The one before must have been saved or closed.
func (j *Job) Begin(ctx context.Context) (*Draft, error) {
	var draft *C.onceward_draft
	err := j.object.callAlone(ctx, func(job *C.onceward_job) failure { return C.onceward_job_begin(job, &draft) })
	if err != nil {
		return nil, err
	}
	free := func(draft *C.onceward_draft) { C.onceward_draft_free(draft) }
	return &Draft{object: newObject("draft", draft, free), ctx: ctx}, nil
}

// Delete stops retaining one checkpoint. It gives what could not be deleted.
func (j *Job) Delete(ctx context.Context, id string) ([]Finding, error) {
	return report[[]Finding](ctx, j.object.callAlone, func(job *C.onceward_job, given result) failure {
		return C.onceward_job_delete(job, text(id), given)
	})
}

// Finish ends the job, and keeps its checkpoints. It publishes what is pending, and deletes the streams that no
// checkpoint has. It gives what could not be deleted.
func (j *Job) Finish(ctx context.Context) ([]Finding, error) {
	return j.finish(ctx, false)
}

// FinishAndDelete is Finish, but it deletes the checkpoints too.
func (j *Job) FinishAndDelete(ctx context.Context) ([]Finding, error) {
	return j.finish(ctx, true)
}

func (j *Job) finish(ctx context.Context, deleteCheckpoints C.bool) ([]Finding, error) {
	return report[[]Finding](ctx, j.object.callAlone, func(job *C.onceward_job, given result) failure {
		return C.onceward_job_finish(job, deleteCheckpoints, given)
	})
}

// Close frees it. Its checkpoints stay.
func (j *Job) Close() error { return j.object.close() }

// Draft is a checkpoint being put together. What is written to it is the state. After an error it can only be closed.
type Draft struct {
	object *object[*C.onceward_draft]
	// ctx ends every call but Save.
	ctx      context.Context
	gathered []byte
	isSaved  bool
}

// Write adds bytes to the state.
func (d *Draft) Write(p []byte) (int, error) {
	d.object.mutex.Lock()
	defer d.object.mutex.Unlock()
	if len(d.gathered)+len(p) < smallWrite && !d.isSaved && !d.object.isClosed() {
		d.gathered = append(d.gathered, p...)
		return len(p), nil
	}

	err := d.object.callLocked(d.ctx, func(draft *C.onceward_draft) failure {
		if failed := d.flush(draft); failed != nil {
			return failed
		}
		return C.onceward_draft_write(draft, data(p), size(p))
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (d *Draft) flush(draft *C.onceward_draft) failure {
	gathered := d.gathered
	d.gathered = gathered[:0]
	return C.onceward_draft_write(draft, data(gathered), size(gathered))
}

// AddBlob writes all of source as a blob: bytes that later checkpoints can share by their name.
func (d *Draft) AddBlob(name string, source io.Reader) error {
	handle := cgo.NewHandle(&blobSource{reader: source})
	defer handle.Delete()
	return d.object.callAlone(d.ctx, func(draft *C.onceward_draft) failure {
		return C.bridge_add_blob(draft, text(name), C.uintptr_t(handle))
	})
}

type blobSource struct {
	reader io.Reader
	// The error that came with the last bytes.
	err error
}

//export oncewardReadSource
func oncewardReadSource(handle C.uintptr_t, buffer unsafe.Pointer, capacity C.size_t) C.int64_t {
	source := cgo.Handle(handle).Value().(*blobSource)
	this := current()
	count := 0
	for count == 0 && source.err == nil {
		if !this.shield(func() { count, source.err = source.reader.Read(lent(buffer, capacity)) }) {
			return -1
		}
		if source.err == nil {
			source.err = this.ctx.Err()
		}
	}
	if count == 0 && source.err != io.EOF {
		this.sourceError = source.err
		return -1
	}
	return C.int64_t(count)
}

// ShareBlob includes the blob of this name from the newest checkpoint that has one, and does not write it again. If
// none has, it gives false, and the draft lacks the blob.
func (d *Draft) ShareBlob(name string) (bool, error) {
	var isShared C.bool
	err := d.object.callAlone(d.ctx, func(draft *C.onceward_draft) failure {
		return C.onceward_draft_share_blob(draft, text(name), &isShared)
	})
	return bool(isShared), err
}

// AddStream includes a persisted stream, which goes on after this checkpoint.
func (d *Draft) AddStream(handle Handle) error {
	return d.object.callAlone(d.ctx, func(draft *C.onceward_draft) failure {
		return C.onceward_draft_add_stream(draft, data(handle), size(handle))
	})
}

// AddFile includes a sealed stream, which is published once this checkpoint is saved.
func (d *Draft) AddFile(handle Handle) error {
	return d.object.callAlone(d.ctx, func(draft *C.onceward_draft) failure {
		return C.onceward_draft_add_file(draft, data(handle), size(handle))
	})
}

// Save makes the checkpoint durable, and publishes its files. After an error it is whole or absent, and the job can
// go on: give the next checkpoint these files again. Each is still published once.
func (d *Draft) Save(ctx context.Context) (Saved, error) {
	return report[Saved](ctx, d.object.callAlone, func(draft *C.onceward_draft, given result) failure {
		d.isSaved = true
		if failed := d.flush(draft); failed != nil {
			return failed
		}
		return C.onceward_draft_save(draft, given)
	})
}

// Close frees it. It never saves, and deletes the blobs of a draft that was not saved.
func (d *Draft) Close() error { return d.object.close() }
