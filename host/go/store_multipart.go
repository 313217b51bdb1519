package onceward

// #include "bridge.h"
import "C"

import (
	"context"
	"unsafe"
)

func uploadOf(name, id *C.char) Upload {
	return Upload{Name: C.GoString(name), ID: C.GoString(id)}
}

// answerWithText is answer for a method that gives an id or a tag.
func answerWithText(handle C.uintptr_t, reply *C.onceward_reply, method func(context.Context, MultipartStore) (string, error)) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store MultipartStore) error {
		given, err := method(ctx, store)
		if err == nil {
			C.onceward_reply_text(reply, text(given))
		}
		return err
	})
}

//export oncewardSend
func oncewardSend(handle C.uintptr_t, name *C.char, data unsafe.Pointer, size C.size_t, token, version *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store MultipartStore) error {
		return store.Send(ctx, C.GoString(name), lent(data, size), C.GoString(token), conditionOf(version))
	})
}

//export oncewardBegin
func oncewardBegin(handle C.uintptr_t, name, token *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answerWithText(handle, reply, func(ctx context.Context, store MultipartStore) (string, error) {
		return store.Begin(ctx, C.GoString(name), C.GoString(token))
	})
}

//export oncewardSendPart
func oncewardSendPart(handle C.uintptr_t, name, id *C.char, number C.uint32_t, data unsafe.Pointer, size C.size_t, reply *C.onceward_reply) C.onceward_fault {
	return answerWithText(handle, reply, func(ctx context.Context, store MultipartStore) (string, error) {
		return store.SendPart(ctx, uploadOf(name, id), int(number), lent(data, size))
	})
}

//export oncewardCopyPart
func oncewardCopyPart(handle C.uintptr_t, name, id *C.char, number C.uint32_t, source, version *C.char, offset, length C.uint64_t, reply *C.onceward_reply) C.onceward_fault {
	return answerWithText(handle, reply, func(ctx context.Context, store MultipartStore) (string, error) {
		from := Range{Name: C.GoString(source), Version: C.GoString(version), Offset: int64(offset), Length: int64(length)}
		return store.CopyPart(ctx, uploadOf(name, id), int(number), from)
	})
}

//export oncewardComplete
func oncewardComplete(handle C.uintptr_t, name, id *C.char, tags **C.char, count C.size_t, version *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store MultipartStore) error {
		var copied []string
		for _, tag := range unsafe.Slice(tags, count) {
			copied = append(copied, C.GoString(tag))
		}
		return store.Complete(ctx, uploadOf(name, id), copied, conditionOf(version))
	})
}

//export oncewardAbort
func oncewardAbort(handle C.uintptr_t, name, id *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store MultipartStore) error {
		return store.Abort(ctx, uploadOf(name, id))
	})
}

//export oncewardParts
func oncewardParts(handle C.uintptr_t, name, id *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store MultipartStore) error {
		parts, err := store.Parts(ctx, uploadOf(name, id))
		for number, tag := range parts {
			C.onceward_reply_part(reply, C.uint32_t(number), text(tag))
		}
		return err
	})
}

//export oncewardUploads
func oncewardUploads(handle C.uintptr_t, name *C.char, reply *C.onceward_reply) C.onceward_fault {
	return answer(handle, reply, func(ctx context.Context, store MultipartStore) error {
		uploads, err := store.Uploads(ctx, C.GoString(name))
		for id, began := range uploads {
			C.onceward_reply_upload(reply, text(id), milliseconds(began))
		}
		return err
	})
}
