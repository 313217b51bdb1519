package otelexporter

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// batch is the data of one signal. Its items are log records, spans or data points.
type batch interface {
	items() int
	// size is its length in OTLP's binary form.
	size() int
	marshal() ([]byte, error)
	resources() int
	resource(index int) pcommon.Resource
	// withResources copies some of its resources, with all their items.
	withResources(indices []int) batch
	// withItems copies the items for which keep holds, and what they belong to. It asks for each in turn.
	withItems(keep func() bool) batch
	identify() identity
}

// identity is what a batch itself says about whether an equal one is the same.
type identity struct {
	// Every item has an id, so an equal batch is this one.
	isUnique bool
	clock    clock
	// The items that have an id of their own, in order.
	records []identifiedRecord
}

type identifiedRecord struct {
	index int
	key   key
}

// Two senders do not read their clocks at the same so many moments, each to less than a millisecond.
const tellingReadings = 4

// clock has a batch's first few different readings of a fine clock.
type clock struct {
	readings []pcommon.Timestamp
}

func (c *clock) note(reading pcommon.Timestamp) {
	if !c.isTelling() && reading%1_000_000 != 0 && !slices.Contains(c.readings, reading) {
		c.readings = append(c.readings, reading)
	}
}

func (c *clock) isTelling() bool { return len(c.readings) == tellingReadings }

func allResources(data batch) []int {
	all := make([]int, data.resources())
	for index := range all {
		all[index] = index
	}
	return all
}

// filter copies the items whose index keep takes.
func filter(data batch, keep func(index int) bool) batch {
	index := -1
	return data.withItems(func() bool {
		index++
		return keep(index)
	})
}
