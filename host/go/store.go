package onceward

import (
	"context"
	"io"
	"time"
)

// Store is storage of your own. It moves bytes and decides nothing. To hold streams it must be an [AppendStore] or a
// [MultipartStore]. Test it with [Client.Conformance].
//
// Names are UTF-8 and relative to the root, with / between their parts. The root is "". Directories come into being
// as objects need them. Each call must see what all finished calls have done, those of other processes too.
//
// A method runs on the goroutine that called the package, and gets its context. It must not keep a slice that it is
// given. It reports a failure with the usual error of [io/fs] or [syscall], or with one that wraps a [Fault]. The
// text of the error reaches users, so it holds no secret. If the store is a [fmt.Stringer], messages call it that.
type Store interface {
	// Put creates an object, whole or not at all, and returns once it would survive a power cut. It gives
	// fs.ErrExist if the name is taken. Name a temporary object <name>.<16 hex digits>.tmp, so that cleanup knows it.
	Put(ctx context.Context, name string, data []byte) error
	// ReadAt is io.ReaderAt for an object. It gives fs.ErrNotExist if there is none.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) (int, error)
	// Stat describes a name, without following a link. It gives fs.ErrNotExist if the name is free.
	Stat(ctx context.Context, name string) (Entry, error)
	// List gives the entries directly in a directory whose own names start with prefix, in any order. A missing
	// directory is empty.
	List(ctx context.Context, directory, prefix string) ([]Entry, error)
	// Delete deletes one object. A name that is free already is a success.
	Delete(ctx context.Context, name string) error
}

// EntryKind is what a name stands for.
type EntryKind int

const (
	// EntryObject is a regular file or an object.
	EntryObject EntryKind = iota
	// EntryDirectory is a directory or a common prefix.
	EntryDirectory
	// EntryOther is a link, a device or anything else. It is never read, replaced or deleted.
	EntryOther
)

// Entry is what a [Store] knows about a name. Leave at zero what it does not know.
type Entry struct {
	// Name is its own, without its directory. Only a listing needs it.
	Name     string
	Kind     EntryKind
	Size     int64
	Modified time.Time
	// Version is a tag that changes whenever the bytes do. Overwriting needs it.
	Version string
	// Token is the one that the object was published with. A listing may leave it out.
	Token string
}

// Condition is what a name must hold for a write to go ahead. The check and the write are one step.
type Condition struct {
	// Absent asks that the name is free. Otherwise the write gives fs.ErrExist.
	Absent bool
	// Version, unless it is "", asks that the object has it. Otherwise the write gives FaultChanged.
	Version string
}

// AppendStore is a store like a disk. Nothing here is durable until it is synced.
type AppendStore interface {
	Store
	// Create makes an empty file. It gives fs.ErrExist if the name is taken.
	Create(ctx context.Context, name string) (File, error)
	// SyncExisting makes durable the bytes of a file that someone else wrote.
	SyncExisting(ctx context.Context, name string) error
	// SyncDirectory makes durable the names directly in a directory.
	SyncDirectory(ctx context.Context, directory string) error
	// Rename gives a file another name in one step. A store that cannot overwrite gives errors.ErrUnsupported for a
	// condition with a version.
	Rename(ctx context.Context, from, to string, condition Condition) error
	// RemoveEmptyDirectory removes a directory if it is empty, and else does nothing.
	RemoveEmptyDirectory(ctx context.Context, directory string)
}

// File is an open file of an [AppendStore], such as an *os.File.
type File interface {
	io.WriteCloser
	// Sync makes the bytes durable. Never try again after a failure: a second sync can succeed with the data gone.
	Sync() error
}

// MultipartStore is a store like a bucket. Whatever succeeds here is durable, except an open upload.
type MultipartStore interface {
	Store
	Limits() PartLimits
	// Send writes a whole object. A token that is not "" is stored with it, and Stat gives it back.
	Send(ctx context.Context, name string, data []byte, token string, condition Condition) error
	// Begin opens an upload, and gives its id. The token is as for Send.
	Begin(ctx context.Context, name, token string) (id string, err error)
	// SendPart uploads a part, numbered from 1. Its tag differs for other bytes.
	SendPart(ctx context.Context, upload Upload, number int, data []byte) (tag string, err error)
	// CopyPart is SendPart for bytes that the store has.
	CopyPart(ctx context.Context, upload Upload, number int, source Range) (tag string, err error)
	// Complete makes the object from the parts with these tags, in one step. It gives FaultChanged if a part has
	// another tag by now, and fs.ErrNotExist if the upload is gone.
	Complete(ctx context.Context, upload Upload, tags []string, condition Condition) error
	// Abort drops an upload and its parts. One that is gone already is a success.
	Abort(ctx context.Context, upload Upload) error
	// Parts gives the tags of an upload's parts, by their numbers. It gives fs.ErrNotExist if the upload is gone.
	Parts(ctx context.Context, upload Upload) (map[int]string, error)
	// Uploads gives the ids of the open uploads of exactly this name, and when each began, if that is known.
	Uploads(ctx context.Context, name string) (map[string]time.Time, error)
}

// PartLimits are the sizes that a [MultipartStore] takes. Each is S3's if it is 0.
type PartLimits struct {
	// PartSize is the bytes in each part that is sent.
	PartSize    uint32
	MaxPartSize uint64
	MaxParts    uint32
}

// Upload is an open upload, and the name of the object that it will make.
type Upload struct {
	Name, ID string
}

// Range is a part of a stored object.
type Range struct {
	Name string
	// Version, unless it is "", is the one that the object must have. Otherwise the copy gives FaultChanged.
	Version        string
	Offset, Length int64
}

// Fault is a failure of a [Store] that no standard error stands for.
type Fault string

const (
	// FaultChanged says that the object is not the version that was asked for.
	FaultChanged Fault = "the object has changed"
	// FaultTransient promises that nothing happened. A later try may work.
	FaultTransient Fault = "the store did not answer"
	// FaultOutcomeUnknown says that a write may have taken effect, or may still. A network's or a context's error
	// counts as this.
	FaultOutcomeUnknown Fault = "the request may have been carried out"
	// FaultInvalid says that the name or the store's settings can never work.
	FaultInvalid Fault = "the store rejects it"
)

func (f Fault) Error() string { return string(f) }
