package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"io"
	"unsafe"
)

const (
	// A write below this size is gathered, since a call into the library costs more than a copy.
	smallWrite = 64 << 10
	// The library passes on a block of this size with no copy.
	block = 256 << 10
)

// Handle resumes or publishes a stream, from any process. It is plain bytes: keep it with your source position.
type Handle []byte

// HandleInfo is what a handle says of its stream.
type HandleInfo struct {
	// Target is the name that the stream will be published under.
	Target string `json:"target"`
	// Length is how many bytes are durable.
	Length int64 `json:"length"`
	// Sealed says that the handle can only be committed.
	Sealed bool `json:"sealed"`
	// Lineage is the id that all handles of the stream share.
	Lineage string `json:"lineage"`
}

// Info checks the handle. It reaches no store.
func (h Handle) Info() (HandleInfo, error) {
	var given C.onceward_bytes
	err := call(context.Background(), func() failure { return C.onceward_handle_describe(data(h), size(h), &given) })
	return decode[HandleInfo](&given, err)
}

// StreamOptions are for opening or recovering a stream.
type StreamOptions struct {
	// Overwrite lets the commit replace the file that is there now.
	Overwrite bool
	// Staging is a directory for the unfinished bytes, in place of .onceward beside the target.
	Staging string
	// DeferChecksums makes a recovery check only lengths, and leave the bytes to the commit.
	DeferChecksums bool
	// ResumeAt is an earlier offset for a recovery to go on from.
	ResumeAt *int64
}

func (o *StreamOptions) settings() settings {
	s := settings{}
	if o == nil {
		return s
	}
	set(s, "overwrite", o.Overwrite)
	set(s, "staging", o.Staging)
	set(s, "defer_checksums", o.DeferChecksums)
	set(s, "resume_at", o.ResumeAt)
	return s
}

// Stream is a file being written. Nothing is durable before [Stream.Persist], and nothing is visible before
// [Stream.Commit].
//
// Small writes are gathered, so a failure of the store may show in a later call. After one, recover from the last
// handle.
type Stream struct {
	object *object[*C.onceward_stream]
	// ctx ends its writes.
	ctx      context.Context
	gathered []byte
	position int64
	// Once it is set, each write goes to the library, which says what is wrong with it.
	mayRefuse bool
}

var (
	_ io.WriteCloser  = (*Stream)(nil)
	_ io.StringWriter = (*Stream)(nil)
	_ io.ReaderFrom   = (*Stream)(nil)
)

type streamResult = **C.onceward_stream

func openStream[P any](ctx context.Context, call caller[P], open func(P, streamResult) failure) (*Stream, error) {
	var stream *C.onceward_stream
	var position C.uint64_t
	err := call(ctx, func(opener P) failure {
		if failed := open(opener, &stream); failed != nil {
			return failed
		}
		return C.onceward_stream_position(stream, &position)
	})
	if err != nil {
		return nil, err
	}
	free := func(stream *C.onceward_stream) { C.onceward_stream_free(stream) }
	return &Stream{object: newObject("stream", stream, free), ctx: ctx, position: int64(position)}, nil
}

// Write adds all of p, or fails.
func (s *Stream) Write(p []byte) (int, error) {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()

	isSmall := len(p) < smallWrite && !s.mayRefuse
	if !isSmall || len(s.gathered)+len(p) > smallWrite {
		if err := s.flush(s.ctx); err != nil {
			return 0, err
		}
	}
	if isSmall {
		s.gathered = append(s.gathered, p...)
	} else if err := s.passOn(s.ctx, p); err != nil {
		return 0, err
	}
	s.position += int64(len(p))
	return len(p), nil
}

// WriteString is Write for a string.
func (s *Stream) WriteString(text string) (int, error) {
	return s.Write(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// ReadFrom adds all of r. If r fails, the stream has the bytes before that, and can go on.
func (s *Stream) ReadFrom(r io.Reader) (int64, error) {
	buffer := block
	if limited, isLimited := r.(*io.LimitedReader); isLimited {
		buffer = int(min(max(limited.N, 1), block))
	}
	// The wrappers hide this method and WriteTo, so that the buffer is used.
	return io.CopyBuffer(struct{ io.Writer }{s}, struct{ io.Reader }{r}, make([]byte, buffer))
}

// Position is how many bytes the stream holds, durable or not.
func (s *Stream) Position() int64 {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()
	return s.position
}

// Persist makes all bytes so far durable, and gives the handle that resumes from here.
func (s *Stream) Persist(ctx context.Context) (Handle, error) {
	var handle C.onceward_bytes
	err := s.callFlushed(ctx, func(stream *C.onceward_stream) failure {
		return C.onceward_stream_persist(stream, &handle)
	})
	return take(&handle), err
}

// Seal persists the stream, which then takes no more bytes. The handle can only be committed.
func (s *Stream) Seal(ctx context.Context) (Handle, error) {
	var handle C.onceward_bytes
	err := s.callFlushed(ctx, func(stream *C.onceward_stream) failure {
		s.mayRefuse = true
		return C.onceward_stream_seal(stream, &handle)
	})
	return take(&handle), err
}

// Commit publishes the stream, and says whether it was this call that did. It can be called again after a failure.
// The stream of a [Job] or a [Sink] is refused, since a checkpoint publishes that.
func (s *Stream) Commit(ctx context.Context) (isNew bool, err error) {
	var published C.bool
	err = s.callFlushed(ctx, func(stream *C.onceward_stream) failure {
		s.mayRefuse = true
		return C.onceward_stream_commit(stream, &published)
	})
	return bool(published), err
}

// Discard ends the stream, and deletes all that it has staged. Its handles no longer work.
func (s *Stream) Discard(ctx context.Context) error {
	return s.object.callAlone(ctx, func(stream *C.onceward_stream) failure {
		s.stopGathering()
		return C.onceward_stream_discard(stream)
	})
}

// Close frees the stream. It never publishes: what was persisted stays, and the rest is dropped.
func (s *Stream) Close() error {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()
	s.stopGathering()
	s.object.closeLocked()
	return nil
}

func (s *Stream) stopGathering() {
	s.gathered = nil
	s.mayRefuse = true
}

func (s *Stream) callFlushed(ctx context.Context, work func(*C.onceward_stream) failure) error {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.object.callLocked(ctx, work)
}

// flush keeps the bytes if it fails. Either the library never got them, or it refuses all from now on.
func (s *Stream) flush(ctx context.Context) error {
	if len(s.gathered) == 0 {
		return nil
	}
	if err := s.passOn(ctx, s.gathered); err != nil {
		return err
	}
	s.gathered = s.gathered[:0]
	return nil
}

func (s *Stream) passOn(ctx context.Context, bytes []byte) error {
	err := s.object.callLocked(ctx, func(stream *C.onceward_stream) failure {
		return C.onceward_stream_write(stream, data(bytes), size(bytes))
	})
	if err != nil {
		s.mayRefuse = true
	}
	return err
}
