package onceward

// #include "bridge.h"
import "C"

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
)

var logger atomic.Pointer[slog.Logger]

func init() {
	C.bridge_listen()
}

// SetLogger sets the logger of the whole package. With nil, as at the start, that is [slog.Default].
//
// Retries, outages and failed cleanups are warnings. Takeovers and recoveries are at the level debug. No message
// holds a credential, or any byte of a file.
func SetLogger(to *slog.Logger) {
	logger.Store(to)
}

//export oncewardLog
func oncewardLog(_ C.uintptr_t, isWarning C.bool, message *C.char) {
	// This may be a thread of the library's own, with no call to take a handler's panic.
	defer func() { _ = recover() }()

	level := slog.LevelDebug
	if isWarning {
		level = slog.LevelWarn
	}
	cmp.Or(logger.Load(), slog.Default()).Log(context.Background(), level, C.GoString(message))
}
