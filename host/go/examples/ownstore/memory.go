package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"onceward"
)

// memory is a store like a disk. It cannot overwrite, and has nothing to sync.
type memory struct {
	mutex sync.Mutex
	files map[string]*file
}

type file struct {
	store    *memory
	data     []byte
	modified time.Time
}

func newMemory() *memory { return &memory{files: map[string]*file{}} }

func (m *memory) add(name string, data []byte) (*file, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.files[name] != nil {
		return nil, fs.ErrExist
	}
	m.files[name] = &file{store: m, data: bytes.Clone(data), modified: time.Now()}
	return m.files[name], nil
}

func (m *memory) Put(_ context.Context, name string, data []byte) error {
	_, err := m.add(name, data)
	return err
}

func (m *memory) Create(_ context.Context, name string) (onceward.File, error) {
	return m.add(name, nil)
}

func (m *memory) ReadAt(_ context.Context, name string, p []byte, offset int64) (int, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.files[name] == nil {
		return 0, fs.ErrNotExist
	}
	return bytes.NewReader(m.files[name].data).ReadAt(p, offset)
}

func (m *memory) Stat(ctx context.Context, name string) (onceward.Entry, error) {
	if below, _ := m.List(ctx, name, ""); len(below) > 0 {
		return onceward.Entry{Kind: onceward.EntryDirectory}, nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.files[name] == nil {
		return onceward.Entry{}, fs.ErrNotExist
	}
	return m.files[name].entry(""), nil
}

func (m *memory) List(_ context.Context, directory, prefix string) ([]onceward.Entry, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if directory != "" {
		directory += "/"
	}
	var entries []onceward.Entry
	listed := map[string]bool{}
	for name, file := range m.files {
		if !strings.HasPrefix(name, directory+prefix) {
			continue
		}
		own, _, isDirectory := strings.Cut(name[len(directory):], "/")
		if !isDirectory {
			entries = append(entries, file.entry(own))
		} else if !listed[own] {
			entries = append(entries, onceward.Entry{Name: own, Kind: onceward.EntryDirectory})
			listed[own] = true
		}
	}
	return entries, nil
}

func (m *memory) Delete(_ context.Context, name string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	delete(m.files, name)
	return nil
}

func (m *memory) Rename(_ context.Context, from, to string, condition onceward.Condition) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch {
	case !condition.Absent:
		return errors.ErrUnsupported
	case m.files[from] == nil:
		return fs.ErrNotExist
	case m.files[to] != nil:
		return fs.ErrExist
	}
	m.files[to] = m.files[from]
	delete(m.files, from)
	return nil
}

func (m *memory) SyncExisting(ctx context.Context, name string) error {
	_, err := m.Stat(ctx, name)
	return err
}

func (*memory) SyncDirectory(context.Context, string) error { return nil }

func (*memory) RemoveEmptyDirectory(context.Context, string) {}

func (f *file) entry(name string) onceward.Entry {
	return onceward.Entry{Name: name, Size: int64(len(f.data)), Modified: f.modified}
}

func (f *file) Write(p []byte) (int, error) {
	f.store.mutex.Lock()
	defer f.store.mutex.Unlock()
	f.data = append(f.data, p...)
	f.modified = time.Now()
	return len(p), nil
}

func (*file) Sync() error { return nil }

func (*file) Close() error { return nil }
