package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"io/fs"
	"runtime"
	"sync"
)

// object owns one pointer of the library's.
type object[P comparable] struct {
	// Calls that can run side by side hold it for reading.
	mutex   sync.RWMutex
	pointer P
	what    string
	free    func(P)
	cleanup runtime.Cleanup
}

func newObject[P comparable](what string, pointer P, free func(P)) *object[P] {
	// Freeing may reach a Store.
	freeInCall := func(pointer P) {
		_ = call(context.Background(), func() failure {
			free(pointer)
			return nil
		})
	}
	o := &object[P]{pointer: pointer, what: what, free: freeInCall}
	o.cleanup = runtime.AddCleanup(o, func(pointer P) { go freeInCall(pointer) }, pointer)
	return o
}

func (o *object[P]) isClosed() bool {
	var null P
	return o.pointer == null
}

func (o *object[P]) checkOpen() error {
	if o.isClosed() {
		return invalid("the "+o.what+" is closed", fs.ErrClosed)
	}
	return nil
}

// callLocked needs the mutex.
func (o *object[P]) callLocked(ctx context.Context, work func(P) failure) error {
	if err := o.checkOpen(); err != nil {
		return err
	}
	return call(ctx, func() failure { return work(o.pointer) })
}

func (o *object[P]) callAlone(ctx context.Context, work func(P) failure) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.callLocked(ctx, work)
}

func (o *object[P]) callShared(ctx context.Context, work func(P) failure) error {
	o.mutex.RLock()
	defer o.mutex.RUnlock()
	return o.callLocked(ctx, work)
}

// closeLocked needs the mutex.
func (o *object[P]) closeLocked() {
	if o.isClosed() {
		return
	}
	var null P
	pointer := o.pointer
	o.pointer = null
	o.cleanup.Stop()
	o.free(pointer)
}

func (o *object[P]) close() error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.closeLocked()
	return nil
}

// caller is one of the ways to call an object.
type caller[P any] func(context.Context, func(P) failure) error

// report is for a call that gives JSON.
func report[T, P any](ctx context.Context, call caller[P], work func(P, result) failure) (T, error) {
	var given C.onceward_bytes
	err := call(ctx, func(pointer P) failure { return work(pointer, &given) })
	return decode[T](&given, err)
}
