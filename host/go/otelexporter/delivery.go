package otelexporter

import (
	"context"
	"errors"
	"fmt"
)

var errShutDown = errors.New("the exporter has shut down; send the batch again")

// delivery is a batch on its way to the writer. It holds nothing of the Collector's, so it can outlive its caller.
type delivery struct {
	// ctx ends when nobody waits for the answer any more.
	ctx context.Context
	encoded
	items    int
	evidence evidence
	records  []identifiedRecord
	// It has no buffer, so the writer knows whether its answer was taken.
	answers chan answer
}

// answer says that the batch is durable, unless it has one of these.
type answer struct {
	err error
	// Some records are repeats. Nothing has been stored.
	known []identifiedRecord
}

// deliver waits for the writer's answer.
func (w *writer) deliver(batch *delivery) (known []identifiedRecord, err error) {
	batch.answers = make(chan answer)
	if err := w.handOver(batch); err != nil {
		return nil, err
	}
	select {
	case answer := <-batch.answers:
		return answer.known, answer.err
	case <-batch.ctx.Done():
		return nil, stillWaiting(batch.ctx)
	}
}

func (w *writer) handOver(batch *delivery) error {
	w.queued.Add(1)
	defer w.queued.Add(-1)
	select {
	case w.deliveries <- batch:
		return nil
	case <-w.ended:
		return w.endedBy
	case <-batch.ctx.Done():
		return stillWaiting(batch.ctx)
	}
}

func stillWaiting(ctx context.Context) error {
	return fmt.Errorf("the store has not taken the batch yet; send it again: %w", ctx.Err())
}

// reply says whether anyone took the answer.
func (d *delivery) reply(answer answer) bool {
	if d.ctx.Err() != nil {
		return false
	}
	select {
	case d.answers <- answer:
		return true
	case <-d.ctx.Done():
		return false
	}
}

// disown takes back the answers for the first pieces of a batch whose sender is told of a failure.
func (w *writer) disown(pieces []*delivery) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, piece := range pieces {
		w.disowned = append(w.disowned, piece.evidence)
	}
	w.disowned = newest(w.disowned, mostUnanswered)
}

func (w *writer) noteDisowned() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, piece := range w.disowned {
		w.memory.noteUnanswered(piece)
	}
	w.disowned = nil
}
