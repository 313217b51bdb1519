package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"runtime/cgo"
	"unsafe"
)

// So many records share a call into the library, which then costs each of them little.
const gatheredRecords = 64

// MaxRecord is the most bytes in one record of a [Sink].
const MaxRecord = 16 << 20

// Sink takes records, and publishes them in numbered files, each record once. Opening it again fences this one.
//
// Write records. Call [Sink.Checkpoint] with your source's position: on a timer, also while the source is idle, and
// whenever [Sink.WantsCheckpoint] says so. At the end of the source, call [Sink.Finish].
//
// An argument that is refused changes nothing. After any other error, close the sink, open it again, and go on from
// the position that it then gives.
type Sink struct {
	object *object[*C.onceward_sink]
	// ctx ends its writes.
	ctx context.Context
	// Records are gathered only behind one that the library has taken for the same partition.
	isGathering     bool
	partition       string
	gathered        []byte
	ends            []C.uint32_t
	wantsCheckpoint bool
}

// Progress is what has come of a sink's work since its last report.
type Progress struct {
	Published []FileSummary `json:"published"`
	// Open is how many files are being filled.
	Open int `json:"open"`
	// Watermark says that every file with this number or a lower one has been published.
	Watermark uint64 `json:"watermark"`
	// Evicted is how many files ended early, because too many were open.
	Evicted int `json:"evicted"`
	// CleanupFailures are what could not be deleted. The next checkpoint tries again.
	CleanupFailures []Finding `json:"cleanup_failures"`
}

// Sink takes the sink in a directory over, publishes what it left pending, and resumes its open files. Move your
// source to position, which is nil before the first checkpoint. The options may be nil. The sink's writes end with ctx.
func (c *Client) Sink(ctx context.Context, directory string, options *SinkOptions) (sink *Sink, position []byte, err error) {
	if options == nil {
		options = &SinkOptions{}
	}
	var opened *C.onceward_sink
	var state *C.onceward_client
	var saved C.onceward_bytes
	err = c.callWith(options.StateClient, &state)(ctx, func(client *C.onceward_client) failure {
		home := textOrNull(options.StateDirectory)
		if state != nil {
			home = text(options.StateDirectory)
		}
		return C.onceward_sink_open(client, text(directory), options.settings().text(), state, home, &opened, &saved)
	})
	if err != nil {
		return nil, nil, err
	}
	free := func(opened *C.onceward_sink) { C.onceward_sink_free(opened) }
	return &Sink{object: newObject("sink", opened, free), ctx: ctx}, take(&saved), nil
}

// Write adds one record, with its line ending if it is to have one. Files end only between records.
func (s *Sink) Write(record []byte) (int, error) {
	if err := s.WriteRecord("", record); err != nil {
		return 0, err
	}
	return len(record), nil
}

// WriteRecord adds one record to a partition: a directory such as dt=2030-01-31/level=info. [PartitionName] makes a
// part of one from any text.
func (s *Sink) WriteRecord(partition string, record []byte) error {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()

	fits := len(record) > 0 && len(s.gathered)+len(record) < smallWrite && len(s.ends) < gatheredRecords-1
	if s.isGathering && partition == s.partition && fits {
		s.gathered = append(s.gathered, record...)
		s.ends = append(s.ends, C.uint32_t(len(s.gathered)))
		return nil
	}

	err := s.callLocked(s.ctx, func(sink *C.onceward_sink) failure {
		return C.onceward_sink_write(sink, text(partition), data(record), size(record))
	})
	if err == nil && len(record) > 0 {
		s.isGathering = true
		s.partition = partition
	}
	return err
}

// WantsCheckpoint says that so many files have ended that a checkpoint should not wait for its time.
func (s *Sink) WantsCheckpoint() bool {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()
	return s.wantsCheckpoint
}

// SetHeader sets the header for the records that follow. If it is another, they start new files.
func (s *Sink) SetHeader(header []byte) error {
	return s.call(s.ctx, func(sink *C.onceward_sink) failure {
		return C.onceward_sink_set_header(sink, data(header), size(header))
	})
}

// Roll ends every open file. The next checkpoint publishes them.
func (s *Sink) Roll(ctx context.Context) error {
	return s.call(ctx, func(sink *C.onceward_sink) failure { return C.onceward_sink_roll(sink) })
}

// Checkpoint makes all records so far durable together with position, and publishes the files that have ended. It
// ends only files whose time is up. If nothing has changed, it writes nothing.
func (s *Sink) Checkpoint(ctx context.Context, position []byte) (Progress, error) {
	return report[Progress](ctx, s.call, func(sink *C.onceward_sink, given result) failure {
		return C.onceward_sink_checkpoint(sink, data(position), size(position), given)
	})
}

// Finish is Checkpoint, but it publishes every file. A later run goes on from position. It ends the sink, also if
// the position is refused.
func (s *Sink) Finish(ctx context.Context, position []byte) (Progress, error) {
	return report[Progress](ctx, s.call, func(sink *C.onceward_sink, given result) failure {
		defer s.object.closeLocked()
		return C.onceward_sink_finish(sink, data(position), size(position), given)
	})
}

// Prepare is for your own coordinator. It makes all records so far durable as checkpoint number, and publishes
// nothing. Numbers rise, from 1 or more. After a crash, [SinkOptions.Restore] says what became of it.
func (s *Sink) Prepare(ctx context.Context, number uint64, position []byte) error {
	return s.call(ctx, func(sink *C.onceward_sink) failure {
		return C.onceward_sink_prepare(sink, C.uint64_t(number), data(position), size(position))
	})
}

// Commit publishes the files of a prepared checkpoint, and of those before it.
func (s *Sink) Commit(ctx context.Context, number uint64) (Progress, error) {
	return report[Progress](ctx, s.call, func(sink *C.onceward_sink, given result) failure {
		return C.onceward_sink_commit(sink, C.uint64_t(number), given)
	})
}

// Abort forgets a prepared checkpoint that will never complete. Its records belong to the next one.
func (s *Sink) Abort(ctx context.Context, number uint64) error {
	return s.call(ctx, func(sink *C.onceward_sink) failure { return C.onceward_sink_abort(sink, C.uint64_t(number)) })
}

// Check gives [ErrFenced] if another writer has opened the sink. It also works after an error, so ask it before you
// open the sink again, which would fence that writer.
func (s *Sink) Check(ctx context.Context) error {
	return s.object.callAlone(ctx, func(sink *C.onceward_sink) failure { return C.onceward_sink_check(sink) })
}

// WriteFile adds a whole file that fill writes, for a format with a footer. It gets the next number and suffix, and
// neither header nor compression. The next checkpoint publishes it. If fill fails, the file is dropped, and the sink
// goes on.
func (s *Sink) WriteFile(ctx context.Context, partition, suffix string, fill func(*Stream) error) error {
	file, err := openStream(ctx, s.call, func(sink *C.onceward_sink, stream streamResult) failure {
		return C.onceward_sink_begin_file(sink, text(partition), text(suffix), stream)
	})
	if err != nil {
		return err
	}
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}

	file.object.mutex.Lock()
	defer file.object.mutex.Unlock()
	if err := file.object.checkOpen(); err != nil {
		return err
	}
	if err := file.flush(ctx); err != nil {
		return err
	}
	return s.call(ctx, func(sink *C.onceward_sink) failure { return C.onceward_sink_add_file(sink, file.object.pointer) })
}

// SetEntry sets an entry of the sink's ledger, which holds what is too large for a position. A nil value removes it.
// The next checkpoint saves that, and writes no entry that has not changed.
func (s *Sink) SetEntry(key string, value []byte) error {
	return s.call(s.ctx, func(sink *C.onceward_sink) failure {
		return C.onceward_sink_set_entry(sink, text(key), data(value), size(value))
	})
}

// Entries gives the ledger that the sink was opened with. Call it once, before the first checkpoint.
func (s *Sink) Entries(ctx context.Context) (map[string][]byte, error) {
	entries := map[string][]byte{}
	handle := cgo.NewHandle(entries)
	defer handle.Delete()
	err := s.call(ctx, func(sink *C.onceward_sink) failure { return C.bridge_read_entries(sink, C.uintptr_t(handle)) })
	return entries, err
}

//export oncewardVisitEntry
func oncewardVisitEntry(handle C.uintptr_t, key *C.char, value unsafe.Pointer, size C.size_t) {
	entries := cgo.Handle(handle).Value().(map[string][]byte)
	entries[C.GoString(key)] = append([]byte{}, lent(value, size)...)
}

// Close frees the sink, and leaves its open files to the next run. It never publishes. If it has taken records since
// the last checkpoint, it drops them and gives the code unsaved.
func (s *Sink) Close() error {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()
	if s.object.isClosed() {
		return nil
	}
	defer s.object.closeLocked()

	// Records are gathered only behind one that the library has, so it knows that some are unsaved.
	s.isGathering = false
	return s.object.callLocked(context.Background(), func(sink *C.onceward_sink) failure {
		return C.onceward_sink_close(sink)
	})
}

func (s *Sink) call(ctx context.Context, work func(*C.onceward_sink) failure) error {
	s.object.mutex.Lock()
	defer s.object.mutex.Unlock()
	return s.callLocked(ctx, work)
}

// callLocked first passes on the gathered records.
func (s *Sink) callLocked(ctx context.Context, work func(*C.onceward_sink) failure) error {
	s.isGathering = false
	return s.object.callLocked(ctx, func(sink *C.onceward_sink) failure {
		if failed := s.flush(sink); failed != nil {
			return failed
		}
		failed := work(sink)
		s.wantsCheckpoint = bool(C.onceward_sink_wants_checkpoint(s.object.pointer))
		return failed
	})
}

// flush drops the records if it fails, which has ended the sink.
func (s *Sink) flush(sink *C.onceward_sink) failure {
	if len(s.ends) == 0 {
		return nil
	}
	failed := C.onceward_sink_write_batch(sink, text(s.partition), data(s.gathered), size(s.gathered), &s.ends[0], size(s.ends))
	s.gathered = s.gathered[:0]
	s.ends = s.ends[:0]
	return failed
}
