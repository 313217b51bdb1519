package otelexporter

import (
	"encoding/hex"
	"errors"
	"fmt"
	"path"

	"onceward"
)

// open takes the sink over, and settles a group whose checkpoint failed.
func (w *writer) open() error {
	w.beginWaiting()
	if err := w.lookForSuccessor(); err != nil {
		return err
	}
	w.hasTriedToReopen = true
	sink, position, err := w.client.Sink(w.ctx, w.directory, w.config.sinkOptions())
	if err != nil {
		return err
	}
	w.closeSink()
	w.sink = sink
	w.hasTriedToReopen = false

	entries, err := sink.Entries(w.ctx)
	if err != nil {
		return err
	}
	memory, saved, err := loadMemory(position, entries, w.config.Deduplication, w.stamp.Run)
	if err != nil {
		return fmt.Errorf("%s/%s: %w", w.config.url(), w.directory, err)
	}
	w.predecessor = saved.Run
	w.goOnFrom(memory, saved)
	// From now on, the position tells an earlier Collector that it has a successor.
	return w.checkpoint(w.sink.Checkpoint)
}

func (w *writer) goOnFrom(loaded *memory, saved stamp) {
	before := w.memory
	w.memory = loaded
	if saved == w.stamp {
		w.acknowledge()
		return
	}
	w.refuse(errors.New("the store failed before the batch was durable; send it again"))
	if before != nil {
		for _, each := range before.newlyUnanswered {
			loaded.noteUnanswered(each)
		}
	}
}

// lookForSuccessor fails unless it is sure that opening the sink again would fence no other Collector.
func (w *writer) lookForSuccessor() error {
	if w.sink == nil {
		return nil
	}
	checked := w.sink.Check(w.ctx)
	isFenced := errors.Is(checked, onceward.ErrFenced)
	if checked == nil || errors.Is(checked, onceward.ErrUnavailable) || (isFenced && !w.hasTriedToReopen) {
		return checked
	}

	status, err := w.client.Status(w.ctx, w.directory, nil)
	if err != nil {
		return err
	}
	for _, sink := range status.Sinks {
		if sink.Name == w.config.Name && path.Dir(sink.State) == w.directory && !w.isOwnPosition(sink.Position) {
			return fmt.Errorf("%s has another run's checkpoint: %w", sink.State, onceward.ErrFenced)
		}
	}
	return nil
}

func (w *writer) isOwnPosition(digits string) bool {
	if digits == "" {
		return true
	}
	position, err := hex.DecodeString(digits)
	if err != nil {
		return false
	}
	saved, _, err := parsePosition(position)
	return err == nil && (saved.Run == w.stamp.Run || saved.Run == w.predecessor)
}
