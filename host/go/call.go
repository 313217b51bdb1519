package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"runtime"
	"runtime/cgo"
	"sync/atomic"
)

// failure is what a function of the library returns.
type failure = *C.onceward_error

// running is a call into the library, as the callbacks on its thread see it.
type running struct {
	ctx   context.Context
	token *C.onceward_cancel
	// The errors of a Store, by the numbers that the library got in their place.
	storeErrors map[int64]error
	// The error of an io.Reader that the library was reading.
	sourceError error
	// A panic of a callback, which must not unwind through the library.
	panicked any
}

var lastStoreError atomic.Int64

// current must be called from a callback.
func current() *running {
	return cgo.Handle(C.bridge_current()).Value().(*running)
}

// call runs a function of the library so that ctx ends it.
func call(ctx context.Context, work func() failure) (err error) {
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	defer refuseBadText(&err)

	this := &running{ctx: ctx}
	if ctx.Done() != nil {
		defer this.watchContext()()
	}
	defer this.enter()()

	failed := work()
	defer C.onceward_error_free(failed)
	if this.panicked != nil {
		panic(this.panicked)
	}
	if failed == nil {
		return nil
	}
	return this.explain(failed)
}

func (r *running) watchContext() (stop func()) {
	r.token = C.onceward_cancel_new()
	triggered := make(chan struct{})
	stopWatching := context.AfterFunc(r.ctx, func() {
		C.onceward_cancel_trigger(r.token)
		close(triggered)
	})
	return func() {
		if !stopWatching() {
			<-triggered
		}
		C.onceward_cancel_free(r.token)
	}
}

// enter ties the call to this thread. A reader that the library is reading may make a call inside another.
func (r *running) enter() (leave func()) {
	runtime.LockOSThread()
	outer := C.bridge_current()
	var outerToken *C.onceward_cancel
	if outer != 0 {
		outerToken = current().token
	}

	handle := cgo.NewHandle(r)
	C.bridge_enter(C.uintptr_t(handle), r.token)
	return func() {
		C.bridge_enter(outer, outerToken)
		handle.Delete()
		runtime.UnlockOSThread()
	}
}

// shield runs the user's code in a callback, and says whether it returned. After a panic no more of it runs.
func (r *running) shield(callback func()) (returned bool) {
	if r.panicked != nil {
		return false
	}
	defer func() {
		if !returned {
			r.panicked = recover()
		}
	}()
	callback()
	return true
}

func (r *running) keepStoreError(err error) int64 {
	if r.storeErrors == nil {
		r.storeErrors = map[int64]error{}
	}
	number := lastStoreError.Add(1)
	r.storeErrors[number] = err
	return number
}

func (r *running) explain(failed failure) *Error {
	err := &Error{
		Kind:    kinds[failed.kind],
		Code:    Code(C.GoString(failed.code)),
		Object:  C.GoString(failed.object),
		Message: C.GoString(failed.message),
		Remedy:  C.GoString(failed.remedy),
	}
	if failed.has_values {
		err.Mismatch = &Mismatch{Expected: uint64(failed.expected), Found: uint64(failed.found)}
	}
	switch {
	case err.Kind == ErrUnavailable && r.ctx.Err() != nil:
		err.cause = contextError(r.ctx)
	case r.sourceError != nil:
		err.cause = r.sourceError
		err.Message += ": " + r.sourceError.Error()
	default:
		err.cause = r.storeErrors[int64(failed.store_number)]
	}
	return err
}

var kinds = map[C.onceward_kind]Kind{
	C.ONCEWARD_KIND_INVALID:       ErrInvalid,
	C.ONCEWARD_KIND_UNAVAILABLE:   ErrUnavailable,
	C.ONCEWARD_KIND_REFUSED:       ErrRefused,
	C.ONCEWARD_KIND_DAMAGED:       ErrDamaged,
	C.ONCEWARD_KIND_CONFLICT:      ErrConflict,
	C.ONCEWARD_KIND_FENCED:        ErrFenced,
	C.ONCEWARD_KIND_INDETERMINATE: ErrIndeterminate,
}
