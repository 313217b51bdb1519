package onceward_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"onceward"
)

// scene has what the steps of a scenario have named. CONTRIBUTING.md explains the table.
type scene struct {
	stores *onceward.Stores
	named  map[string]any
	opened []io.Closer
}

type opener interface {
	Open(context.Context, string, *onceward.StreamOptions) (*onceward.Stream, error)
}

func (s *scene) run(ctx context.Context, words []any) (any, error) {
	text := func(at int) string { return words[at].(string) }
	number := func(at int) int { return int(words[at].(float64)) }
	client := func(at int) *onceward.Client { return s.named[text(at)].(*onceward.Client) }
	stream := func(at int) *onceward.Stream { return s.named[text(at)].(*onceward.Stream) }
	handle := func(at int) onceward.Handle { return s.named[text(at)].(onceward.Handle) }
	job := func(at int) *onceward.Job { return s.named[text(at)].(*onceward.Job) }
	sink := func(at int) *onceward.Sink { return s.named[text(at)].(*onceward.Sink) }
	name := func(made any, err error) (any, error) {
		s.named[text(1)] = made
		if closer, closes := made.(io.Closer); closes && err == nil {
			s.opened = append(s.opened, closer)
		}
		return nil, err
	}

	switch text(0) {
	case "client":
		return name(s.stores.Client(text(2)))
	case "open":
		return name(s.stores.Open(ctx, text(2), nil))
	case "open-in":
		return name(s.named[text(2)].(opener).Open(ctx, text(3), nil))
	case "recover":
		return name(s.stores.Recover(ctx, text(2), handle(3), nil))
	case "recover-in":
		return name(job(2).Recover(ctx, handle(3), nil))
	case "write":
		return nil, errorOf(stream(1).WriteString(text(2)))
	case "persist":
		return name(stream(2).Persist(ctx))
	case "seal":
		return name(stream(2).Seal(ctx))
	case "commit":
		return stream(1).Commit(ctx)
	case "commit-handle":
		return s.stores.Commit(ctx, text(1), handle(2))
	case "discard-handle":
		return nil, s.stores.Discard(ctx, text(1), handle(2))
	case "published-bytes":
		status, err := client(1).Status(ctx, text(2), nil)
		return status.PublishedBytes, err
	case "gc":
		options := onceward.GCOptions{OlderThan: max(time.Duration(number(2))*time.Second, 1)}
		if len(words) > 3 {
			options.Lineage = text(3)
		}
		report, err := client(1).GC(ctx, "", &options)
		return report.FreedBytes, err
	case "take-over":
		job, _, err := client(2).Checkpoints(text(3)).TakeOver(ctx, nil)
		return name(job, err)
	case "save":
		var contents onceward.Contents
		for at := 2; at < len(words); at++ {
			contents.Files = append(contents.Files, handle(at))
		}
		return nil, errorOf(job(1).Save(ctx, contents))
	case "savepoint":
		return nil, errorOf(client(1).Checkpoints(text(3)).Savepoint(ctx, "", client(2).Checkpoints(text(3))))
	case "restore":
		return nil, errorOf(client(2).Checkpoints(text(3)).Restore(ctx, client(1).Checkpoints(text(3)), nil))
	case "sink":
		options := onceward.SinkOptions{RollSize: int64(number(3))}
		if len(words) > 4 {
			options.StateClient = client(4)
		}
		sink, _, err := client(2).Sink(ctx, "", &options)
		return name(sink, err)
	case "records":
		for range number(2) {
			if _, err := sink(1).Write(bytes.Repeat([]byte("x"), number(3))); err != nil {
				return nil, err
			}
		}
		return nil, nil
	case "wants-checkpoint":
		return sink(1).WantsCheckpoint(), nil
	case "checkpoint":
		return nil, errorOf(sink(1).Checkpoint(ctx, []byte("position")))
	}
	panic(fmt.Sprint("no step is ", words))
}

func runScenario(t *testing.T, table, root string) {
	disk := must(os.MkdirTemp("/dev/shm", "onceward"))
	defer os.RemoveAll(disk)
	var steps []struct {
		Do     []any
		Gives  any
		Fails  onceward.Code
		Object *string
	}
	check(t, json.Unmarshal([]byte(strings.NewReplacer("$ROOT", root, "$DISK", disk).Replace(table)), &steps))

	s := scene{stores: must(onceward.NewStores(nil)), named: map[string]any{}}
	defer s.stores.Close()
	for _, step := range steps {
		t.Log(step.Do...)
		given, err := s.run(t.Context(), step.Do)
		if step.Fails == "" {
			check(t, err)
			equal(t, string(must(json.Marshal(given))), string(must(json.Marshal(step.Gives))))
			continue
		}
		fails(t, err, step.Fails)
		equal(t, strings.Contains(err.Error(), "secret"), false)
		var failure *onceward.Error
		equal(t, errors.As(err, &failure), true)
		if step.Object != nil {
			equal(t, failure.Object, *step.Object)
		}
	}
	for _, each := range s.opened {
		each.Close()
	}
}

func TestTheTableOfScenarios(t *testing.T) {
	var table []struct {
		Name  string
		Steps json.RawMessage
	}
	check(t, json.Unmarshal(must(os.ReadFile("../../tests/scenarios.json")), &table))
	for _, scenario := range table {
		steps := string(scenario.Steps)
		t.Run("disk/"+scenario.Name, func(t *testing.T) { runScenario(t, steps, t.TempDir()) })
		if strings.Contains(steps, "$ROOT") {
			t.Run("s3/"+scenario.Name, func(t *testing.T) { runScenario(t, steps, emptyPrefix(t)) })
		}
	}
}
