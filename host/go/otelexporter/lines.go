package otelexporter

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"unicode/utf8"

	"onceward"
)

const (
	// Halving a resource's data down to each item that is too large costs no more than this many times its size, unless
	// the bulk is in the resource or a scope, which every half has again.
	halvingEffort = 40
	// A line that is kept counts so many times, since it stays in memory.
	keepingEffort = 10
)

// line is OTLP JSON, with its newline, and the directory that it goes to.
type line struct {
	directory string
	text      []byte
}

// encoded is a batch as it is stored.
type encoded struct {
	lines []line
	// How many items fit no line, and the keys of those that have one.
	tooLarge int
	leftOut  map[key]bool
}

// encode gives one line for each directory, or more if that would be too long.
func encode(data batch, partitioner *partitioner, timeDirectory string) (encoded, error) {
	var directories []string
	members := map[string][]int{}
	for index := range data.resources() {
		directory, err := partitioner.directoryOf(data.resource(index), timeDirectory)
		if err != nil {
			return encoded{}, err
		}
		if members[directory] == nil {
			directories = append(directories, directory)
		}
		members[directory] = append(members[directory], index)
	}

	var result encoded
	for _, directory := range directories {
		part := data
		if len(directories) > 1 {
			part = data.withResources(members[directory])
		}
		if err := result.add(directory, part, nil); err != nil {
			return encoded{}, err
		}
	}
	return result, nil
}

// add halves what is too long for a line: by its resources, and one resource by its items. For that it has an effort,
// the bytes that it may still encode.
func (e *encoded) add(directory string, data batch, effort *int) error {
	items := data.items()
	if items == 0 {
		return nil
	}
	if effort != nil && *effort < 0 {
		e.leaveOut(data)
		return nil
	}

	text, err := data.marshal()
	if err != nil {
		return err
	}
	// One such byte would make readers refuse the whole file.
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
	}

	var halves [2]batch
	switch {
	case len(text) < onceward.MaxRecord:
		e.lines = append(e.lines, line{directory, append(text, '\n')})
		if effort != nil {
			*effort -= keepingEffort * len(text)
		}
		return nil
	case items == 1:
		e.leaveOut(data)
		return nil
	case data.resources() > 1:
		all := allResources(data)
		halves[0] = data.withResources(all[:len(all)/2])
		halves[1] = data.withResources(all[len(all)/2:])
	default:
		if effort == nil {
			effort = new(halvingEffort * len(text))
		}
		*effort -= len(text)
		halves[0] = filter(data, func(index int) bool { return index < items/2 })
		halves[1] = filter(data, func(index int) bool { return index >= items/2 })
	}
	return errors.Join(e.add(directory, halves[0], effort), e.add(directory, halves[1], effort))
}

func (e *encoded) leaveOut(data batch) {
	e.tooLarge += data.items()
	if e.leftOut == nil {
		e.leftOut = map[key]bool{}
	}
	for _, record := range data.identify().records {
		e.leftOut[record.key] = true
	}
}

// content is the same for equal batches, whenever they come.
func (e *encoded) content() key {
	hash := sha256.New()
	for _, line := range e.lines {
		hash.Write(line.text)
	}
	return key(hash.Sum(nil)[:keySize])
}
