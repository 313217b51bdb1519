package otelexporter

import (
	"bytes"
	"crypto/sha256"
	"unicode/utf8"

	"onceward"
)

// Halving a batch down to each item that is too large costs no more than this many times its size, unless what is too
// large is a resource or a scope, which every half has again.
const halvingEffort = 40

// line is OTLP JSON, with its newline, and the directory that it goes to.
type line struct {
	directory string
	text      []byte
}

// encoded is a batch as it is stored.
type encoded struct {
	lines []line
	// Items that fit no line.
	tooLarge int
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

// add has an effort, the bytes that it may still encode, once it has begun to halve.
func (e *encoded) add(directory string, data batch, effort *int) error {
	items := data.items()
	if items == 0 {
		return nil
	}
	if effort != nil && *effort < 0 {
		e.tooLarge += items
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
	if len(text) < onceward.MaxRecord {
		e.lines = append(e.lines, line{directory, append(text, '\n')})
		return nil
	}
	if items == 1 {
		e.tooLarge++
		return nil
	}

	if effort == nil {
		effort = new(halvingEffort * len(text))
	}
	*effort -= len(text)
	if err := e.add(directory, filter(data, func(index int) bool { return index < items/2 }), effort); err != nil {
		return err
	}
	return e.add(directory, filter(data, func(index int) bool { return index >= items/2 }), effort)
}

// content is the same for equal batches, whenever they come.
func (e *encoded) content() key {
	hash := sha256.New()
	for _, line := range e.lines {
		hash.Write(line.text)
	}
	return key(hash.Sum(nil)[:keySize])
}
