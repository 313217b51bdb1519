package otelexporter

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ledger is the part of a sink that keeps entries.
type ledger interface {
	SetEntry(key string, value []byte) error
}

// An entry has at most so many keys. The last one is written again as it fills, so it is small.
const entryKeys = 64

// keyWindow has the latest keys of one kind. It keeps them in numbered entries of the ledger, and forgets whole ones.
type keyWindow struct {
	prefix string
	most   int
	set    map[key]struct{}
	// The entries, oldest first, and the number of the first.
	entries [][]key
	first   uint64
	// If any has changed since the last save, the number of the first that has.
	unsaved    uint64
	hasChanged bool
}

// loadKeyWindow takes the entries whose names start with prefix.
func loadKeyWindow(prefix string, most int, saved map[string][]byte) (*keyWindow, error) {
	w := &keyWindow{prefix: prefix, most: most, set: map[key]struct{}{}}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		digits, isOurs := strings.CutPrefix(name, prefix)
		if !isOurs {
			continue
		}
		number, err := strconv.ParseUint(digits, 16, 64)
		keys, isWhole := parseKeys(saved[name])
		if len(w.entries) == 0 {
			w.first = number
		}
		if err != nil || !isWhole || number != w.end() {
			return nil, fmt.Errorf("%w: its entry %q", errForeignState, name)
		}
		w.entries = append(w.entries, keys)
		for _, each := range keys {
			w.set[each] = struct{}{}
		}
	}
	return w, nil
}

func (w *keyWindow) end() uint64 { return w.first + uint64(len(w.entries)) }

func (w *keyWindow) has(each key) bool {
	_, has := w.set[each]
	return has
}

func (w *keyWindow) add(each key) {
	if w.has(each) {
		return
	}
	if len(w.entries) == 0 || len(w.entries[len(w.entries)-1]) >= entryKeys {
		w.entries = append(w.entries, make([]key, 0, entryKeys))
	}
	last := &w.entries[len(w.entries)-1]
	*last = append(*last, each)
	w.set[each] = struct{}{}
	if !w.hasChanged {
		w.unsaved = w.end() - 1
		w.hasChanged = true
	}
}

// save writes what has changed, and forgets what lies beyond the bound.
func (w *keyWindow) save(to ledger) error {
	for len(w.entries) > 0 && len(w.set)-len(w.entries[0]) >= w.most {
		for _, each := range w.entries[0] {
			delete(w.set, each)
		}
		if err := to.SetEntry(w.nameOf(w.first), nil); err != nil {
			return err
		}
		w.entries[0] = nil
		w.entries = w.entries[1:]
		w.first++
	}
	if !w.hasChanged {
		return nil
	}

	w.hasChanged = false
	for number := max(w.unsaved, w.first); number < w.end(); number++ {
		if err := to.SetEntry(w.nameOf(number), appendKeys(nil, w.entries[number-w.first])); err != nil {
			return err
		}
	}
	return nil
}

func (w *keyWindow) nameOf(number uint64) string {
	return fmt.Sprintf("%s%016x", w.prefix, number)
}
