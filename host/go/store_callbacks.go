package onceward

// #include <stdlib.h>
// #include "bridge.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"runtime/cgo"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

// NewClient gives the client for a store of your own.
func NewClient(store Store) (*Client, error) {
	if store == nil {
		return nil, invalid("the store is nil", nil)
	}
	var abilities C.bridge_abilities
	if _, appends := store.(AppendStore); appends {
		abilities.appends = true
	}
	if bucket, uploads := store.(MultipartStore); uploads {
		limits := bucket.Limits()
		abilities.uploads = true
		abilities.part_size = C.uint32_t(limits.PartSize)
		abilities.max_part_size = C.uint64_t(limits.MaxPartSize)
		abilities.max_parts = C.uint32_t(limits.MaxParts)
	}
	location := ""
	if named, isNamed := store.(fmt.Stringer); isNamed {
		location = named.String()
	}

	var client *C.onceward_client
	handle := cgo.NewHandle(store)
	err := call(context.Background(), func() failure {
		return C.bridge_client_new(C.uintptr_t(handle), text(location), abilities, &client)
	})
	if err != nil {
		handle.Delete()
	}
	return newClient(client, err)
}

// The first that an error is decides its fault.
var faults = []struct {
	err   error
	fault C.onceward_fault
}{
	{FaultOutcomeUnknown, C.ONCEWARD_FAULT_OUTCOME_UNKNOWN},
	{FaultTransient, C.ONCEWARD_FAULT_TRANSIENT},
	{FaultChanged, C.ONCEWARD_FAULT_CHANGED},
	{FaultInvalid, C.ONCEWARD_FAULT_INVALID},
	{context.Canceled, C.ONCEWARD_FAULT_OUTCOME_UNKNOWN},
	{context.DeadlineExceeded, C.ONCEWARD_FAULT_OUTCOME_UNKNOWN},
	{fs.ErrNotExist, C.ONCEWARD_FAULT_NOT_FOUND},
	{fs.ErrExist, C.ONCEWARD_FAULT_EXISTS},
	{fs.ErrPermission, C.ONCEWARD_FAULT_DENIED},
	{syscall.ENOSPC, C.ONCEWARD_FAULT_NO_SPACE},
	{syscall.EDQUOT, C.ONCEWARD_FAULT_NO_SPACE},
	{syscall.EROFS, C.ONCEWARD_FAULT_READ_ONLY},
	{errors.ErrUnsupported, C.ONCEWARD_FAULT_UNSUPPORTED},
}

func faultOf(err error) C.onceward_fault {
	// A missing socket is no missing object.
	var network *net.OpError
	if errors.As(err, &network) && !errors.Is(err, FaultTransient) {
		return C.ONCEWARD_FAULT_OUTCOME_UNKNOWN
	}
	for _, known := range faults {
		if errors.Is(err, known.err) {
			return known.fault
		}
	}
	return C.ONCEWARD_FAULT_FAILED
}

// answer runs a method of the store or file behind a handle, and tells the library what came of it.
func answer[S any](handle C.uintptr_t, reply *C.onceward_reply, method func(context.Context, S) error) C.onceward_fault {
	this := current()
	fault := C.onceward_fault(C.ONCEWARD_FAULT_OUTCOME_UNKNOWN)
	this.shield(func() {
		err := method(this.ctx, cgo.Handle(handle).Value().(S))
		if err == nil {
			fault = C.ONCEWARD_OK
			return
		}
		fault = faultOf(err)
		message := text(strings.ReplaceAll(err.Error(), "\x00", `\0`))
		C.onceward_reply_failure(reply, message, C.int64_t(this.keepStoreError(err)))
	})
	return fault
}

func milliseconds(at time.Time) C.uint64_t {
	return C.uint64_t(max(at.UnixMilli(), 0))
}

func giveEntry(reply *C.onceward_reply, entry Entry) {
	// No name of ours has a NUL, and this one must not be taken for its start.
	if strings.ContainsRune(entry.Name, 0) {
		return
	}
	given := C.onceward_entry{
		name:        C.CString(entry.Name),
		kind:        C.int32_t(entry.Kind),
		size:        C.uint64_t(entry.Size),
		modified_ms: milliseconds(entry.Modified),
		version:     C.CString(entry.Version),
		token:       C.CString(entry.Token),
	}
	C.onceward_reply_entry(reply, &given)
	for _, copied := range []*C.char{given.name, given.version, given.token} {
		C.free(unsafe.Pointer(copied))
	}
}

func conditionOf(version *C.char) Condition {
	if version == nil {
		return Condition{}
	}
	expected := C.GoString(version)
	return Condition{Absent: expected == "", Version: expected}
}

//export oncewardPut
func oncewardPut(handle C.uintptr_t, name *C.char, data unsafe.Pointer, size C.size_t, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store Store) error {
		return store.Put(ctx, C.GoString(name), lent(data, size))
	})
}

//export oncewardRead
func oncewardRead(handle C.uintptr_t, name *C.char, offset C.uint64_t, buffer unsafe.Pointer, capacity C.size_t, count *C.size_t, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store Store) error {
		read, err := store.ReadAt(ctx, C.GoString(name), lent(buffer, capacity), int64(offset))
		*count = C.size_t(read)
		if err == io.EOF {
			return nil
		}
		return err
	})
}

//export oncewardStat
func oncewardStat(handle C.uintptr_t, name *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store Store) error {
		entry, err := store.Stat(ctx, C.GoString(name))
		giveEntry(reply, entry)
		return err
	})
}

//export oncewardList
func oncewardList(handle C.uintptr_t, directory, prefix *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store Store) error {
		entries, err := store.List(ctx, C.GoString(directory), C.GoString(prefix))
		for _, entry := range entries {
			giveEntry(reply, entry)
		}
		return err
	})
}

//export oncewardDelete
func oncewardDelete(handle C.uintptr_t, name *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store Store) error {
		return store.Delete(ctx, C.GoString(name))
	})
}

//export oncewardRelease
func oncewardRelease(handle C.uintptr_t) {
	cgo.Handle(handle).Delete()
}
