package otelexporter

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"onceward"
)

func TestEqualBatchesAreBothStored(t *testing.T) {
	for name, batch := range map[string]plog.Logs{
		"with no time":    logsOf("a", "b", "c", "d"),
		"with fine times": observedAt(1234, logsOf("a", "b", "c", "d")),
	} {
		t.Run(name, func(t *testing.T) {
			config := onDisk(t)
			first := start(t, config)
			first.send(t, batch, batch)
			first.stop()
			second := start(t, config)
			second.send(t, batch)
			second.stop()
			require.Equal(t, "aaabbbcccddd", strings.Join(bodies(t, config), ""))
		})
	}
}

func TestAfterACrashOnlyAFineClockShowsARetry(t *testing.T) {
	for expected, batch := range map[string]plog.Logs{
		"aabbccdd":     observedAt(1234, logsOf("a", "b", "c", "d")),
		"aaabbbccc":    observedAt(1234, logsOf("a", "b", "c")),
		"eeefffggghhh": observedAt(1e6, logsOf("e", "f", "g", "h")),
	} {
		config, proxy := onS3(t)
		first := start(t, config)
		held, release := holdManifests(proxy)
		failed := make(chan error)
		go func() { failed <- first.ConsumeLogs(t.Context(), batch) }()
		<-held
		first.crash()
		require.Error(t, <-failed)
		release()

		second := start(t, config)
		second.send(t, batch, batch)
		second.stop()
		require.Equal(t, expected, strings.Join(bodies(t, config), ""))
	}
}

func TestAUidIsStoredOnceThroughACrashAndInAnyBatch(t *testing.T) {
	config := onDisk(t)
	first := start(t, config)
	first.send(t, logsOf("1:a", "2:b", "1:a", "plain"))
	first.crash()

	meters := componenttest.NewTelemetry()
	defer meters.Shutdown(context.Background())
	metered := settings()
	metered.TelemetrySettings = meters.NewTelemetrySettings()
	second := startWith(t, config, metered, &host{})
	elsewhere := logsOf("1:a")
	elsewhere.ResourceLogs().At(0).Resource().Attributes().PutStr("host.name", "other")
	second.send(t, observedAt(1, logsOf("2:b", "3:c", "plain")), logsOf("3:c"), logsOf("3:reused"), elsewhere)
	second.stop()

	require.Equal(t, []string{"a", "a", "b", "c", "plain", "plain", "reused"}, bodies(t, config))
	for name, expected := range map[string]int64{"duplicate_items": 2, "published_files": 1} {
		counted := must(meters.GetMetric("otelcol_exporter_onceward_" + name))
		require.Equal(t, expected, counted.Data.(metricdata.Sum[int64]).DataPoints[0].Value)
	}
}

func TestOverlappingBatchesAtOnceStoreEachUidOnce(t *testing.T) {
	config := onDisk(t)
	exporter := start(t, config)
	var senders sync.WaitGroup
	for sender := range 16 {
		senders.Go(func() {
			for round := range 10 {
				number := round*16 + sender
				exporter.send(t, logsOf(fmt.Sprint(number, ":x"), fmt.Sprint(number+1, ":x"), fmt.Sprint(number+2, ":x")))
			}
		})
	}
	senders.Wait()
	exporter.stop()
	require.Len(t, bodies(t, config), 162)
}

func TestSpansAreKnownByTheirIds(t *testing.T) {
	config := onDisk(t)
	for range 2 {
		created := must(NewFactory().CreateTraces(t.Context(), settings(), config))
		stop := run(t, created, &host{})
		for name, id := range map[string]pcommon.SpanID{"identified": {1}, "anonymous": {}} {
			data := ptrace.NewTraces()
			span := data.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
			span.SetName(name)
			span.SetTraceID(pcommon.TraceID{1})
			span.SetSpanID(id)
			require.NoError(t, created.ConsumeTraces(t.Context(), data))
		}
		stop()
	}
	all := fmt.Sprintf("%s", files(t, config))
	require.Equal(t, 1, strings.Count(all, "identified"))
	require.Equal(t, 2, strings.Count(all, "anonymous"))
}

func TestASendersKeyNamesABatchAndItsClaimToAQueueIdDoesNot(t *testing.T) {
	config := onDisk(t)
	exporter := start(t, config)
	for _, each := range [][3]string{
		{"Idempotency-Key", "1", "a"}, {"Idempotency-Key", "1", "a"}, {"Idempotency-Key", "2", "a"},
		{"Idempotency-Key", "2", "b"}, {queueID, "1", "c"}, {queueID, "1", "d"},
	} {
		ctx := fromNetwork(t.Context(), map[string][]string{each[0]: {each[1]}})
		require.NoError(t, exporter.ConsumeLogs(ctx, logsOf(each[2])))
	}
	exporter.stop()
	require.Equal(t, "aabcd", strings.Join(bodies(t, config), ""))
}

func TestABatchWhoseSenderLeftStandsForOneRetry(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		config, proxy := onS3(t)
		exporter := start(t, config)
		held, release := holdManifests(proxy)
		ctx, leave := context.WithCancel(t.Context())
		go func() {
			<-held
			leave()
		}()
		err := exporter.ConsumeLogs(ctx, logsOf("a"))
		require.Error(t, err)
		require.False(t, consumererror.IsPermanent(err))
		release()
		exporter.send(t, logsOf("b"))

		if restarts {
			exporter.crash()
			exporter = start(t, config)
		}
		exporter.send(t, logsOf("a"))
		exporter.crash()
		exporter = start(t, config)
		exporter.send(t, logsOf("a"))
		exporter.stop()
		require.Equal(t, "aab", strings.Join(bodies(t, config), ""))
	}
}

func TestARetryInTheGroupOfItsFirstCopyIsStoredOnce(t *testing.T) {
	config := onDisk(t)
	exporter := start(t, config)
	// The first copy's group then waits for a second member.
	writer := exporter.writer()
	writer.expected = 2
	writer.lingerUntil = time.Now().Add(time.Hour)

	whole := must(encode(logs{logsOf("a")}, must(newPartitioner(config)), ""))
	ctx, leave := context.WithCancel(t.Context())
	first := &delivery{ctx: ctx, encoded: whole, items: 1, evidence: evidence{whole.content(), plainContent}}
	taken := make(chan struct{})
	first.ctx = leavesOnceAsked{ctx, sync.OnceFunc(func() {
		leave()
		close(taken)
	})}
	require.NoError(t, writer.handOver(first))
	<-taken
	exporter.send(t, logsOf("a"))
	exporter.stop()
	require.Empty(t, writer.memory.unanswered)
	require.Equal(t, []string{"a"}, bodies(t, config))
}

// leavesOnceAsked ends right after the writer has seen that it is waiting.
type leavesOnceAsked struct {
	context.Context
	leave func()
}

func (c leavesOnceAsked) Err() error {
	defer c.leave()
	return c.Context.Err()
}

func TestACheckpointThatFailsIsAnsweredByWhatItSaved(t *testing.T) {
	for _, isSaved := range []bool{true, false} {
		config, proxy := onS3(t)
		exporter := start(t, config)
		var isSpoiled atomic.Bool
		proxy.Store(new(func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter)) {
			if !isManifest(r) || isSpoiled.Swap(true) {
				pass(w)
				return
			}
			if isSaved {
				pass(httptest.NewRecorder())
			}
			deny(w, http.StatusForbidden, "InvalidAccessKeyId")
		}))

		err := exporter.ConsumeLogs(t.Context(), logsOf("a"))
		require.Equal(t, isSaved, err == nil, "%v", err)
		if err != nil {
			require.False(t, consumererror.IsPermanent(err))
			exporter.send(t, logsOf("a"))
		}
		exporter.stop()
		require.Equal(t, []string{"a"}, bodies(t, config))
	}
}

// queueStorage stops taking changes once it is frozen, as at a kill.
type queueStorage struct {
	component.StartFunc
	component.ShutdownFunc
	storage.Client
	mutex    sync.Mutex
	values   map[string][]byte
	isFrozen bool
}

func (s *queueStorage) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return s, nil
}

func (s *queueStorage) Get(ctx context.Context, key string) ([]byte, error) {
	get := storage.GetOperation(key)
	err := s.Batch(ctx, get)
	return get.Value, err
}

func (s *queueStorage) Set(ctx context.Context, key string, value []byte) error {
	return s.Batch(ctx, storage.SetOperation(key, value))
}

func (s *queueStorage) Batch(_ context.Context, operations ...*storage.Operation) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, each := range operations {
		if each.Type == storage.Get {
			each.Value = s.values[each.Key]
		} else if !s.isFrozen {
			s.values[each.Key] = each.Value
		}
	}
	return nil
}

func (s *queueStorage) freeze(isFrozen bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.isFrozen = isFrozen
}

func (s *queueStorage) holds(text string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return strings.Contains(fmt.Sprintf("%s", s.values), text)
}

func TestTheQueueGivesABatchAgainAndItIsStoredOnce(t *testing.T) {
	config, proxy := onS3(t)
	id := component.MustNewID("storage")
	queue := *config.Queue.GetOrInsertDefault()
	queue.StorageID = &id
	config.Queue = configoptional.Some(queue)
	config.Retry.Enabled = true
	kept := &queueStorage{Client: storage.NewNopClient(), values: map[string][]byte{}}
	withQueue := &host{extensions: map[component.ID]component.Component{id: kept}}

	first := startWith(t, config, settings(), withQueue)
	held, release := holdManifests(proxy)
	ctx := fromNetwork(t.Context(), map[string][]string{"authorization": {"hunter2"}, queueID: {"forged"}})
	for range 2 {
		require.NoError(t, first.ConsumeLogs(ctx, logsOf("equal")))
	}
	<-held
	kept.freeze(true)
	release()
	first.stop()
	require.True(t, kept.holds("equal"))
	require.False(t, kept.holds("hunter2"))

	kept.freeze(false)
	second := startWith(t, config, settings(), withQueue)
	eventually(t, func() bool { return !kept.holds("equal") })
	second.stop()
	require.Equal(t, []string{"equal", "equal"}, bodies(t, config))
}

func TestTheMemoryIsBounded(t *testing.T) {
	config := onDisk(t)
	config.Deduplication = Deduplication{MaxBatches: 1, MaxRecords: 200}
	exporter := start(t, config)
	for number := range 100 {
		var texts []string
		for record := range 10 {
			texts = append(texts, fmt.Sprintf("%d:%d", 10*number+record, 10*number+record))
		}
		exporter.send(t, logsOf(texts...))
	}
	exporter.crash()

	exporter = start(t, config)
	exporter.send(t, logsOf("800:800", "999:999", "700:700"))
	exporter.stop()
	require.Len(t, bodies(t, config), 1001)
	require.Less(t, len(exporter.writer().memory.records.set), 200+entryKeys)
	require.Less(t, len(exporter.writer().memory.batches.set), 1+entryKeys)
}

// The golden files are a crashed exporter's, with an open file and every kind of memory.
func TestWhatVersion1StoredIsStillKnown(t *testing.T) {
	config := onDisk(t)
	config.PartitionFormat = ""
	config.Rotation.MaxAge = onceward.Forever
	require.NoError(t, os.CopyFS(config.Path, os.DirFS("../../../tests/golden/otel-v1")))
	exporter := start(t, config)
	exporter.send(t, logsOf("1:identified", "2:new"), logsOf("unanswered"), observedAt(1234, logsOf("a", "b", "c", "d")))
	require.NoError(t, exporter.ConsumeLogs(fromNetwork(t.Context(), map[string][]string{senderID: {"1"}}), logsOf("named")))
	exporter.stop()
	require.Equal(t, "a b c d identified named new unanswered", strings.Join(bodies(t, config), " "))
	require.Equal(t, 5, bytes.Count(files(t, config)["logs/part-00000000000000000001.jsonl"], []byte("\n")))
}
