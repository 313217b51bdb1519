package otelexporter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// How the memory lies in a sink's position and ledger. docs/format.md describes it.
const (
	positionMagic   = "onceward-otel\x00"
	positionVersion = 1

	batchEntries    = "batches/"
	recordEntries   = "records/"
	unansweredEntry = "unanswered"
)

var errForeignState = errors.New("the sink there is not this exporter's, or is a later version's; give another path or name, or upgrade")

// stamp tells one checkpoint from the one before, if batches wait for it or it changes what is unanswered.
type stamp struct {
	// Run is random, and new at each start.
	Run    [16]byte
	Number uint64
}

// save sets the entries that have changed, and gives the position for the checkpoint.
func (m *memory) save(to ledger, stamp stamp) ([]byte, error) {
	if err := errors.Join(m.batches.save(to), m.records.save(to)); err != nil {
		return nil, err
	}
	if m.hasUnansweredChanged {
		if err := to.SetEntry(unansweredEntry, appendKeys(nil, m.unanswered)); err != nil {
			return nil, err
		}
		m.hasUnansweredChanged = false
	}

	position, err := binary.Append(append([]byte(positionMagic), positionVersion), binary.LittleEndian, stamp)
	for _, each := range m.unsettled {
		position = append(position, each.content[:]...)
	}
	return position, err
}

// loadMemory also gives the stamp of the checkpoint. run is that of the writer which loads it.
func loadMemory(position []byte, entries map[string][]byte, bounds Deduplication, run [16]byte) (*memory, stamp, error) {
	saved, unsettled, err := parsePosition(position)
	if err != nil {
		return nil, saved, err
	}
	m := &memory{}
	if m.batches, err = loadKeyWindow(batchEntries, bounds.MaxBatches, entries); err != nil {
		return nil, saved, err
	}
	if m.records, err = loadKeyWindow(recordEntries, bounds.MaxRecords, entries); err != nil {
		return nil, saved, err
	}
	var isWhole bool
	if m.unanswered, isWhole = parseKeys(entries[unansweredEntry]); !isWhole {
		return nil, saved, fmt.Errorf("%w: its entry %q", errForeignState, unansweredEntry)
	}

	for _, content := range unsettled {
		if saved.Run == run {
			m.unsettled = append(m.unsettled, unsettledBatch{content: content})
		} else {
			m.noteUnanswered(evidence{content, clockedContent})
		}
	}
	m.newlyUnanswered = nil
	return m, saved, nil
}

func parsePosition(position []byte) (saved stamp, unsettled []key, err error) {
	if position == nil {
		return saved, nil, nil
	}
	rest, isOurs := bytes.CutPrefix(position, append([]byte(positionMagic), positionVersion))
	length, err := binary.Decode(rest, binary.LittleEndian, &saved)
	unsettled, isWhole := parseKeys(rest[length:])
	if !isOurs || err != nil || !isWhole {
		return saved, nil, errForeignState
	}
	return saved, unsettled, nil
}
