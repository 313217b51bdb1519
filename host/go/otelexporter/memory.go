package otelexporter

import (
	"slices"
	"time"
)

// strength says what it means that a batch has the key of one that is stored.
type strength int

const (
	// The batches are only equal. One may stand for the other if that was never acknowledged: then there are still as
	// many stored as acknowledged.
	plainContent strength = iota
	// They have the same readings of a fine clock too. That also settles it if a crash hid whether the other was
	// acknowledged.
	clockedContent
	// They are the same batch.
	proof
)

type evidence struct {
	key      key
	strength strength
}

const (
	// An acknowledgement has left the machine after so long.
	answerSettles  = 2 * time.Second
	mostUnsettled  = 2048
	mostUnanswered = 4096
)

// memory is what the writer knows of the data in its sink. Each checkpoint saves it together with that data.
type memory struct {
	batches, records *keyWindow
	// The contents of stored batches whose senders were told of no success, oldest first. Each stands for one retry.
	unanswered           []key
	hasUnansweredChanged bool
	// Those that no checkpoint is known to have.
	newlyUnanswered []evidence
	// The clocked contents of the latest batches, which become unanswered in a crash.
	unsettled []unsettledBatch
}

type unsettledBatch struct {
	content key
	// Zero until it is acknowledged.
	answered time.Time
}

// recognise says whether a batch is stored already. It may use up what shows that.
func (m *memory) recognise(batch evidence) bool {
	if batch.strength == proof {
		return m.batches.has(batch.key)
	}
	index := slices.Index(m.unanswered, batch.key)
	if index < 0 {
		return false
	}
	m.unanswered = slices.Delete(m.unanswered, index, index+1)
	m.hasUnansweredChanged = true
	return true
}

// knownAmong gives the records that are stored already, or that come earlier among these.
func (m *memory) knownAmong(records []identifiedRecord) (known []identifiedRecord) {
	seen := make(map[key]struct{}, len(records))
	for _, record := range records {
		if _, isSeen := seen[record.key]; isSeen || m.records.has(record.key) {
			known = append(known, record)
		}
		seen[record.key] = struct{}{}
	}
	return known
}

// remember is for a batch that the next checkpoint has, and that is acknowledged after it.
func (m *memory) remember(batch evidence, records []identifiedRecord) {
	switch batch.strength {
	case proof:
		m.batches.add(batch.key)
	case clockedContent:
		m.unsettled = newest(append(m.unsettled, unsettledBatch{content: batch.key}), mostUnsettled)
	}
	for _, record := range records {
		m.records.add(record.key)
	}
}

// noteUnanswered is for a stored batch whose sender will not hear of that.
func (m *memory) noteUnanswered(batch evidence) {
	if batch.strength == proof {
		return
	}
	m.unsettled = slices.DeleteFunc(m.unsettled, func(each unsettledBatch) bool { return each.content == batch.key })
	m.unanswered = newest(append(m.unanswered, batch.key), mostUnanswered)
	m.newlyUnanswered = append(m.newlyUnanswered, batch)
	m.hasUnansweredChanged = true
}

// noteAnswers is for when every batch so far has had its answer.
func (m *memory) noteAnswers(now time.Time) {
	for index := range m.unsettled {
		if m.unsettled[index].answered.IsZero() {
			m.unsettled[index].answered = now
		}
	}
}

// settle forgets the batches whose senders have had their answers by now.
func (m *memory) settle(now time.Time) {
	m.unsettled = slices.DeleteFunc(m.unsettled, func(each unsettledBatch) bool {
		return !each.answered.IsZero() && now.Sub(each.answered) >= answerSettles
	})
}

func newest[T any](all []T, most int) []T {
	return all[max(len(all)-most, 0):]
}
