package onceward_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"onceward"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("expected %v, and got %v", target, err)
		}
	}
}

func equal[T comparable](t *testing.T, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("expected %v, and got %v", expected, got)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func clientAt(t *testing.T, url string) *onceward.Client {
	stores := must(onceward.NewStores(nil))
	defer stores.Close()
	client := must(stores.Client(url))
	t.Cleanup(func() { client.Close() })
	return client
}

func emptyPrefix(t *testing.T) string {
	bucket := os.Getenv("ONCEWARD_TEST_S3")
	if bucket == "" {
		t.Fatal("this needs an S3 server: run it with `tests/run go_package`")
	}
	return fmt.Sprintf("%s/%x", bucket, rand.Uint64())
}
