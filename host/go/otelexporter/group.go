package otelexporter

import (
	"slices"
	"time"
)

// A checkpoint holds 20,000 files, and each line may end two.
const groupLines = 4096

// group is the deliveries that share a checkpoint.
type group struct {
	members []member
	lines   int
}

type member struct {
	*delivery
	known []identifiedRecord
	// How many of its items were stored before.
	repeated int
	// Its sender has left, and a later member is the retry.
	isRetried bool
}

// recognise says whether a batch is the retry of a member whose sender has left.
func (g *group) recognise(batch evidence) bool {
	index := slices.IndexFunc(g.members, func(each member) bool {
		return each.evidence == batch && each.known == nil && !each.isRetried && each.ctx.Err() != nil
	})
	if index >= 0 {
		g.members[index].isRetried = true
	}
	return index >= 0
}

// gather writes deliveries to the sink for as long as they come at once, or are expected to.
func (w *writer) gather(first *delivery) error {
	linger := time.NewTimer(time.Until(w.lingerUntil))
	defer linger.Stop()
	for next := first; next != nil; next = w.nextInGroup(linger.C) {
		if err := w.take(next); err != nil {
			return err
		}
	}
	return nil
}

// Senders that wait for their answers come back together. Without them, each would wait for two checkpoints.
func (w *writer) nextInGroup(linger <-chan time.Time) *delivery {
	if w.group.lines >= groupLines || len(w.group.members) >= groupLines {
		return nil
	}
	select {
	case next := <-w.deliveries:
		return next
	default:
	}
	if len(w.group.members) >= w.expected {
		return nil
	}
	select {
	case next := <-w.deliveries:
		return next
	case <-linger:
		return nil
	}
}

// take adds a delivery to the group, and writes it unless it is stored already.
func (w *writer) take(batch *delivery) error {
	if batch.ctx.Err() != nil {
		return nil
	}
	w.noteDisowned()

	joined := member{delivery: batch, repeated: batch.items}
	if !w.memory.recognise(batch.evidence) && !w.group.recognise(batch.evidence) {
		joined.known = w.memory.knownAmong(batch.records)
		joined.repeated = len(joined.known)
	}
	if joined.repeated == batch.items {
		joined.known = nil
	}
	w.group.members = append(w.group.members, joined)
	if joined.known != nil {
		return nil
	}

	// One that was left out may come again in a smaller form.
	stored := batch.records
	if batch.tooLarge > 0 {
		stored = slices.DeleteFunc(slices.Clone(stored), func(record identifiedRecord) bool { return batch.leftOut[record.key] })
	}
	w.memory.remember(batch.evidence, stored)
	if joined.repeated > 0 {
		return nil
	}
	w.group.lines += len(batch.lines)
	for _, line := range batch.lines {
		if err := w.sink.WriteRecord(line.directory, line.text); err != nil {
			return err
		}
	}
	return nil
}

// acknowledge answers the group, whose checkpoint is durable. A repeat has waited too, since its first copy may be
// in this very checkpoint.
func (w *writer) acknowledge() {
	for _, each := range w.group.members {
		w.telemetry.duplicates(each.repeated)
		isStored := each.known == nil
		if !each.reply(answer{known: each.known}) && isStored && !each.isRetried {
			w.memory.noteUnanswered(each.evidence)
		}
	}
	w.memory.noteAnswers(time.Now())
	w.group = group{}
}

func (w *writer) refuse(err error) {
	for _, each := range w.group.members {
		each.reply(answer{err: err})
	}
	w.group = group{}
}
