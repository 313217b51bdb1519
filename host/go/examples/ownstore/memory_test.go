package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"onceward"
)

// spoiled is the example's store, with hooks.
type spoiled struct {
	*memory
	beforeCreate func(context.Context) error
	replaces     bool
}

func (s *spoiled) Create(ctx context.Context, name string) (onceward.File, error) {
	if s.beforeCreate != nil {
		if err := s.beforeCreate(ctx); err != nil {
			return nil, err
		}
	}
	return s.memory.Create(ctx, name)
}

func (s *spoiled) Rename(ctx context.Context, from, to string, condition onceward.Condition) error {
	if s.replaces {
		_ = s.Delete(ctx, to)
	}
	return s.memory.Rename(ctx, from, to, condition)
}

func clientOn(t *testing.T, store *spoiled) *onceward.Client {
	store.memory = newMemory()
	client, err := onceward.NewClient(store)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestTheExampleResumesItsFile(t *testing.T) {
	store := newMemory()
	if err := run(t.Context(), store); err != nil {
		t.Fatal(err)
	}
	if got := string(store.files["report.csv"].data); got != "id,total\n1,99\n" {
		t.Fatalf("the file holds %q", got)
	}
}

func TestConformanceFindsARenameThatReplaces(t *testing.T) {
	if clientOn(t, &spoiled{replaces: true}).Conformance(t.Context(), "") == nil {
		t.Fatal("it counts as sound")
	}
}

func TestAStoresErrorIsWrappedAndDecidesTheCode(t *testing.T) {
	for code, cause := range map[onceward.Code]error{
		"no-space":        &fs.PathError{Op: "open", Path: "card", Err: syscall.ENOSPC},
		"denied":          fs.ErrPermission,
		"transient":       fmt.Errorf("busy: %w", onceward.FaultTransient),
		"outcome-unknown": context.DeadlineExceeded,
		"store-failed":    errors.New("a NUL \x00 in the text"),
	} {
		client := clientOn(t, &spoiled{beforeCreate: func(context.Context) error { return cause }})
		if _, err := client.Open(t.Context(), "file", nil); !errors.Is(err, code) || !errors.Is(err, cause) {
			t.Errorf("expected %v and %v, and got %#v", code, cause, err)
		}
	}
}

func TestAStoreGetsTheCallsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := clientOn(t, &spoiled{beforeCreate: func(given context.Context) error {
		cancel()
		<-given.Done()
		return given.Err()
	}})
	if _, err := client.Open(ctx, "file", nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestAStoresPanicReachesTheCallerAndTheClientGoesOn(t *testing.T) {
	store := &spoiled{beforeCreate: func(context.Context) error { panic("on purpose") }}
	client := clientOn(t, store)
	func() {
		defer func() {
			if panicked := recover(); panicked != "on purpose" {
				t.Errorf("recovered %v", panicked)
			}
		}()
		_, _ = client.Open(t.Context(), "file", nil)
	}()

	store.beforeCreate = nil
	if err := client.Conformance(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
}
