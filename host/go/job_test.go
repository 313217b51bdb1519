package onceward_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"

	"onceward"
)

func TestBlobsAndALargeStateComeBack(t *testing.T) {
	ctx := t.Context()
	store := clientAt(t, t.TempDir()).Checkpoints("state")
	job, _, err := store.TakeOver(ctx, &onceward.JobOptions{Retain: 3})
	check(t, err)
	defer job.Close()

	var state bytes.Buffer
	table := strings.Repeat("table", 100_000)
	draft := must(job.Begin(ctx))
	for number := range 30_000 {
		must(fmt.Fprintln(io.MultiWriter(draft, &state), number))
	}
	check(t, draft.AddBlob("table", iotest.DataErrReader(strings.NewReader(table))))
	first := must(draft.Save(ctx))
	fails(t, errorOf(draft.Write([]byte("late"))), onceward.ErrInvalid)
	draft.Close()

	// Its source is itself a call into the library.
	draft = must(job.Begin(ctx))
	blob := must(must(store.Latest(ctx)).OpenBlob(ctx, "table"))
	check(t, draft.AddBlob("copy", blob))
	blob.Close()
	equal(t, must(draft.ShareBlob("table")), true)
	equal(t, must(draft.ShareBlob("other")), false)
	must(draft.Save(ctx))
	draft.Close()

	latest := must(store.Latest(ctx))
	equal(t, fmt.Sprint(latest.Blobs), "map[copy:500000 table:500000]")
	blob = must(latest.OpenBlob(ctx, "copy"))
	defer blob.Close()
	check(t, iotest.TestReader(blob, []byte(table)))
	fails(t, errorOf(latest.OpenBlob(ctx, "")), fs.ErrNotExist)

	plan := must(store.PlanRollback(ctx, ""))
	equal(t, plan.To, first.ID)
	must(store.RollBack(ctx, plan))
	equal(t, string(must(must(store.Latest(ctx)).State(ctx))), state.String())
	fails(t, errorOf(job.Finish(ctx)), onceward.ErrFenced)

	must(store.DeleteAll(ctx))
	equal(t, must(store.Latest(ctx)), nil)
}

func TestADraftThatIsClosedOrWhoseSourceFailsIsNotSaved(t *testing.T) {
	ctx := t.Context()
	store := clientAt(t, t.TempDir()).Checkpoints("state")
	job, _, err := store.TakeOver(ctx, nil)
	check(t, err)
	defer job.Close()

	cause := errors.New("the source broke")
	draft := must(job.Begin(ctx))
	fails(t, draft.AddBlob("blob", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cause))), cause)
	fails(t, errorOf(draft.Save(ctx)), onceward.Code("input-failed"))
	draft.Close()

	draft = must(job.Begin(ctx))
	must(draft.Write([]byte("state")))
	draft.Close()
	fails(t, errorOf(draft.Write([]byte("more"))), fs.ErrClosed)
	equal(t, must(store.Latest(ctx)), nil)
}
