package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"io"
	"runtime/cgo"
	"unsafe"
)

// The library knows an open File by its handle.

//export oncewardCreate
func oncewardCreate(handle C.uintptr_t, name *C.char, file *C.uint64_t, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store AppendStore) error {
		created, err := store.Create(ctx, C.GoString(name))
		if err == nil {
			*file = C.uint64_t(cgo.NewHandle(created))
		}
		return err
	})
}

//export oncewardAppend
func oncewardAppend(_ C.uintptr_t, file C.uint64_t, data unsafe.Pointer, size C.size_t, reply *C.onceward_reply) C.onceward_fault {
	return answer(C.uintptr_t(file), reply, func(_ context.Context, file File) error {
		written, err := file.Write(lent(data, size))
		if err == nil && written != int(size) {
			return io.ErrShortWrite
		}
		return err
	})
}

//export oncewardSync
func oncewardSync(_ C.uintptr_t, file C.uint64_t, reply *C.onceward_reply) C.onceward_fault {
	return answer(C.uintptr_t(file), reply, func(_ context.Context, file File) error { return file.Sync() })
}

//export oncewardClose
func oncewardClose(_ C.uintptr_t, file C.uint64_t) {
	defer cgo.Handle(file).Delete()
	answer(C.uintptr_t(file), nil, func(_ context.Context, file File) error { return file.Close() })
}

//export oncewardSyncExisting
func oncewardSyncExisting(handle C.uintptr_t, name *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store AppendStore) error {
		return store.SyncExisting(ctx, C.GoString(name))
	})
}

//export oncewardSyncDirectory
func oncewardSyncDirectory(handle C.uintptr_t, directory *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store AppendStore) error {
		return store.SyncDirectory(ctx, C.GoString(directory))
	})
}

//export oncewardRename
func oncewardRename(handle C.uintptr_t, from, to, version *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store AppendStore) error {
		return store.Rename(ctx, C.GoString(from), C.GoString(to), conditionOf(version))
	})
}

//export oncewardRemoveEmptyDirectory
func oncewardRemoveEmptyDirectory(handle C.uintptr_t, directory *C.char) {
	answer(handle, nil, func(ctx context.Context, store AppendStore) error {
		store.RemoveEmptyDirectory(ctx, C.GoString(directory))
		return nil
	})
}
