package onceward_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"onceward"
)

func TestWritesOfEverySizeKeepTheirOrder(t *testing.T) {
	root := t.TempDir()
	client := clientAt(t, root)
	stream := must(client.Open(t.Context(), "file", nil))
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	var expected []byte
	for range 200 {
		chunk := make([]byte, random.IntN(1<<random.IntN(20)))
		must(source.Read(chunk))
		expected = append(expected, chunk...)
		switch random.IntN(8) {
		case 0:
			must(stream.ReadFrom(iotest.HalfReader(bytes.NewReader(chunk))))
		case 1:
			must(stream.Write(chunk))
			handle := must(stream.Persist(t.Context()))
			equal(t, must(handle.Info()).Length, int64(len(expected)))
			stream.Close()
			stream = must(client.Recover(t.Context(), handle, nil))
		default:
			must(stream.Write(chunk))
		}
		equal(t, stream.Position(), int64(len(expected)))
	}
	must(stream.Commit(t.Context()))
	equal(t, bytes.Equal(must(os.ReadFile(root+"/file")), expected), true)
}

func TestCloseNeverPublishesAndNoLaterWriteSeemsToSucceed(t *testing.T) {
	root := t.TempDir()
	client := clientAt(t, root)
	for name, end := range map[string]func(*onceward.Stream) error{
		"closed":    (*onceward.Stream).Close,
		"sealed":    func(stream *onceward.Stream) error { return errorOf(stream.Seal(t.Context())) },
		"discarded": func(stream *onceward.Stream) error { return stream.Discard(t.Context()) },
	} {
		stream := must(client.Open(t.Context(), name, nil))
		must(stream.WriteString("bytes"))
		check(t, end(stream))
		fails(t, errorOf(stream.WriteString("more")), onceward.ErrInvalid)
		check(t, stream.Close())
		fails(t, errorOf(stream.Commit(t.Context())), fs.ErrClosed)
		fails(t, errorOf(os.Stat(root+"/"+name)), fs.ErrNotExist)
	}
}

func TestACancelledCallLosesNoGatheredByte(t *testing.T) {
	root := t.TempDir()
	stream := must(clientAt(t, root).Open(t.Context(), "file", nil))
	defer stream.Close()
	must(stream.WriteString("gathered"))

	cause := errors.New("shutting down")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	fails(t, errorOf(stream.Commit(ctx)), context.Canceled, cause, onceward.ErrUnavailable)
	must(stream.Commit(t.Context()))
	equal(t, string(must(os.ReadFile(root+"/file"))), "gathered")
}

type writerFunc func([]byte)

func (write writerFunc) Write(p []byte) (int, error) {
	write(p)
	return len(p), nil
}

func TestAnOutageIsLoggedAndAContextEndsIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	onceward.SetLogger(slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if bytes.Contains(line, []byte("level=WARN")) {
			cancel()
		}
	}), nil)))
	defer onceward.SetLogger(nil)

	options := onceward.S3Options{EndpointURL: server.URL, Region: "test", Key: "key", Secret: "secret", RetryFor: onceward.Forever}
	stores := must(onceward.NewStores(&options))
	defer stores.Close()
	fails(t, errorOf(stores.Open(ctx, "s3://bucket/file", nil)), context.Canceled, onceward.Code("interrupted"))
}

func TestASecretIsNotPrinted(t *testing.T) {
	options := onceward.S3Options{Secret: "hunter2", Token: "hunter2"}
	shown := fmt.Sprintf("%v %+v %#v %s", options, options, options, must(json.Marshal(options)))
	equal(t, strings.Contains(shown, "hunter2"), false)
}

func TestTextThatCWouldChangeIsRefused(t *testing.T) {
	root := t.TempDir()
	client := clientAt(t, root)
	fails(t, errorOf(client.Open(t.Context(), "file\x00more", nil)), onceward.ErrInvalid)
	fails(t, errorOf(client.Open(t.Context(), "\xff", nil)), onceward.ErrInvalid)
	fails(t, errorOf(client.Open(t.Context(), "file", &onceward.StreamOptions{Staging: "\xff"})), onceward.ErrInvalid)
	fails(t, errorOf(client.Recover(t.Context(), nil, nil)), onceward.ErrInvalid)
	equal(t, len(must(os.ReadDir(root))), 0)
}

func TestAFailingSourceLeavesTheStreamUsable(t *testing.T) {
	stream := must(clientAt(t, t.TempDir()).Open(t.Context(), "file", nil))
	defer stream.Close()
	copied, err := stream.ReadFrom(io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	fails(t, err, io.ErrUnexpectedEOF)
	equal(t, copied, 3)
	equal(t, must(must(stream.Persist(t.Context())).Info()).Length, 3)
}

func TestGoroutinesShareAStreamAndCloseItUnderWay(t *testing.T) {
	client := clientAt(t, t.TempDir())
	stream := must(client.Open(t.Context(), "file", nil))
	var writers sync.WaitGroup
	for number := range 8 {
		writers.Add(1)
		go func() {
			defer writers.Done()
			for round := 0; ; round++ {
				if number == 0 && round == 50 {
					client.Close()
					stream.Close()
				}
				if _, err := stream.Write(make([]byte, 1000<<number)); err != nil {
					if !errors.Is(err, fs.ErrClosed) {
						t.Error(err)
					}
					return
				}
			}
		}()
	}
	writers.Wait()
}

func TestVerifyFindsDamageThatARecoveryRefuses(t *testing.T) {
	root := t.TempDir()
	client := clientAt(t, root)
	job, _, err := client.Checkpoints("state").TakeOver(t.Context(), nil)
	check(t, err)
	defer job.Close()
	stream := must(job.Open(t.Context(), "file", nil))
	defer stream.Close()
	must(stream.WriteString("bytes"))
	handle := must(stream.Persist(t.Context()))
	must(job.Save(t.Context(), onceward.Contents{Streams: []onceward.Handle{handle}}))
	equal(t, len(must(client.Verify(t.Context(), "state", nil)).Findings), 0)

	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".segment") {
			return os.Truncate(root+"/"+name, 2)
		}
		return err
	}))
	equal(t, must(client.Verify(t.Context(), "state", nil)).Findings[0].Kind, onceward.ErrDamaged)
	var failure *onceward.Error
	equal(t, errors.As(errorOf(job.Recover(t.Context(), handle, nil)), &failure), true)
	equal(t, *failure.Mismatch, onceward.Mismatch{Expected: 5, Found: 2})
}
