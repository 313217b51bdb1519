// Package onceward writes files that survive crashes and appear exactly once, on a local disk, on S3, or on a
// [Store] of your own.
//
// A [Stream] is persisted to a small [Handle], resumed from it after any crash, and published in one step. A [Job]
// saves its state together with its streams. A [Sink] rolls records into files, with none lost or repeated. Start
// with [NewStores] for paths and URLs, or with [NewClient] for your own store.
//
// # Closing
//
// Close all that you open, in any order. Close never publishes: it is as harmless as a crash. It waits for a call
// that is under way, and can be repeated.
//
// # Contexts and goroutines
//
// Cancelling a context ends the call with an error that wraps the context's. That too is as harmless as a crash.
// Write and Read take no context, so they use the one that their object was opened with.
//
// Goroutines can share every object. Calls on a [Stores], a [Client] or a [Checkpoint] run side by side, and calls on
// any other take turns.
//
// # Linking
//
// The package needs cgo and the C library, which it finds through pkg-config. It links that statically, or with the
// build tag onceward_shared as a shared library.
package onceward
