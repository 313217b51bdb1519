package otelexporter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"onceward"
)

// eventually has a deadline only so that a broken build does not hang.
func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 3*time.Minute, 5*time.Millisecond)
}

func TestCheckpointsEndNoFileAndTimeDoes(t *testing.T) {
	config := onDisk(t)
	exporter := start(t, config)
	exporter.send(t, logsOf("a"), logsOf("b"), logsOf())
	require.Empty(t, files(t, config))
	exporter.crash()

	config.Rotation.MaxAge = time.Second
	start(t, config)
	eventually(t, func() bool { return len(bodies(t, config)) == 2 })
	for name := range files(t, config) {
		require.Regexp(t, `^logs/year=\d{4}/month=\d\d/day=\d\d/hour=\d\d/part-\d{20}\.jsonl$`, name)
	}
}

func TestBatchesThatWaitShareACheckpoint(t *testing.T) {
	config, proxy := onS3(t)
	exporter := start(t, config)
	held, release := holdManifests(proxy)
	var senders sync.WaitGroup
	var acknowledged atomic.Int32
	send := func() {
		exporter.send(t, logsOf("x"))
		acknowledged.Add(1)
	}
	senders.Go(send)
	<-held
	for range 20 {
		senders.Go(send)
	}
	eventually(t, func() bool { return exporter.writer().queued.Load() == 20 })
	require.Zero(t, acknowledged.Load())
	release()
	senders.Wait()
	exporter.stop()
	require.EqualValues(t, 2, exporter.writer().stamp.Number)
	require.Len(t, bodies(t, config), 21)
}

func withResources(key string, values ...string) plog.Logs {
	data := plog.NewLogs()
	for _, value := range values {
		resource := data.ResourceLogs().AppendEmpty()
		logsOf("x").ResourceLogs().At(0).CopyTo(resource)
		resource.Resource().Attributes().PutStr(key, value)
	}
	return data
}

func TestEveryValueStaysInsideItsPartition(t *testing.T) {
	long := strings.Repeat("é/", 2000)
	values := []string{"plain", "", "..", "../../up", "/root", ".hidden", "a\x00b", "a\nb", "\xff", "\uffff", "a b ", `\`, long, long + "x"}
	onBucket, _ := onS3(t)
	for _, config := range []*Config{onDisk(t), onBucket} {
		config.PartitionFormat = ""
		config.GroupBy.ResourceAttributes = []string{"a", "b", "c", "d", "e/.."}
		data := withResources("a", values...)
		for _, key := range config.GroupBy.ResourceAttributes[1:] {
			data.ResourceLogs().At(len(values)-1).Resource().Attributes().PutStr(key, long)
		}
		exporter := start(t, config)
		exporter.send(t, data)
		exporter.stop()

		published := files(t, config)
		require.Len(t, published, len(values))
		for name, text := range published {
			require.Regexp(t, `^logs/a=[^/]+/b=[^/]+/c=[^/]+/d=[^/]+/e%2F\.\.=[^/]+/part-\d+\.jsonl$`, name)
			require.Less(t, len(config.Path+name), longestKey)
			require.True(t, utf8.Valid(text))
		}
	}
}

func TestAFloodOfValuesCostsSmallFiles(t *testing.T) {
	config := onDisk(t)
	config.Path = must(os.MkdirTemp("/dev/shm", "onceward"))
	defer os.RemoveAll(config.Path)
	config.GroupBy = GroupBy{ResourceAttributes: []string{"id"}, MaxOpenFiles: 4}
	var values []string
	for number := range pieceResources + 10 {
		values = append(values, fmt.Sprint(number))
	}
	exporter := start(t, config)
	named := fromNetwork(t.Context(), map[string][]string{senderID: {"1"}})
	config.Timeout = 0
	for range 2 {
		require.NoError(t, exporter.ConsumeLogs(named, withResources("id", values...)))
		require.Len(t, files(t, config), len(values)-4)
	}
	exporter.stop()
	require.Len(t, bodies(t, config), len(values))
}

func TestALargeBatchIsHalvedAndOnlyAnItemThatFitsNoLineIsRefused(t *testing.T) {
	config := onDisk(t)
	exporter := start(t, config)
	half := strings.Repeat("x", onceward.MaxRecord/2)
	data := logsOf(half, half, "1:cut", "2:small")
	data.ResourceLogs().At(0).ScopeLogs().At(0).LogRecords().At(2).Attributes().PutStr("long", half+half)
	err := exporter.ConsumeLogs(t.Context(), data)
	require.True(t, consumererror.IsPermanent(err))
	require.ErrorContains(t, err, "1 of the batch's 4 items")
	exporter.send(t, logsOf("1:cut", "2:small"))
	exporter.stop()
	require.True(t, slices.Equal([]string{"cut", "small", half, half}, bodies(t, config)))
}

func TestAResourceThatFitsNoLineCostsNoOtherItsRecords(t *testing.T) {
	data := logsOf(slices.Repeat([]string{"x"}, 100)...)
	data.ResourceLogs().At(0).Resource().Attributes().PutStr("long", strings.Repeat("x", onceward.MaxRecord))
	logsOf("small").ResourceLogs().MoveAndAppendTo(data.ResourceLogs())
	result := must(encode(logs{data}, must(newPartitioner(onDisk(t))), ""))
	require.Equal(t, 100, result.tooLarge)
	require.Len(t, result.lines, 1)
	require.Contains(t, string(result.lines[0].text), "small")
}

func TestMetricsOfEveryTypeComeBackAndCanBeHalved(t *testing.T) {
	data := pmetric.NewMetrics()
	all := data.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics()
	all.AppendEmpty().SetEmptyGauge().DataPoints().AppendEmpty().SetTimestamp(1)
	all.AppendEmpty().SetEmptySum().DataPoints().AppendEmpty().SetTimestamp(2)
	all.AppendEmpty().SetEmptyHistogram().DataPoints().AppendEmpty().SetTimestamp(3)
	all.AppendEmpty().SetEmptyExponentialHistogram().DataPoints().AppendEmpty().SetTimestamp(4)
	all.AppendEmpty().SetEmptySummary().DataPoints().AppendEmpty().SetTimestamp(4)
	all.AppendEmpty()
	identity := metrics{data}.identify()
	require.True(t, identity.clock.isTelling())
	for kept := range 5 {
		one := filter(metrics{data}, func(index int) bool { return index == kept }).(metrics)
		require.Equal(t, 1, one.MetricCount())
		require.Equal(t, all.At(kept).Type(), one.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().At(0).Type())
	}

	config := onDisk(t)
	created := must(NewFactory().CreateMetrics(t.Context(), settings(), config))
	stop := run(t, created, &host{})
	require.NoError(t, created.ConsumeMetrics(t.Context(), data))
	stop()
	expected := string(must(new(pmetric.JSONMarshaler).MarshalMetrics(data))) + "\n"
	require.Equal(t, [][]byte{[]byte(expected)}, slices.Collect(maps.Values(files(t, config))))
}

func TestASecondExporterFencesTheFirstUnlessItHasAnotherName(t *testing.T) {
	config := onDisk(t)
	first := start(t, config)
	first.send(t, logsOf("a"))
	named := *config
	named.Name = "other"
	other := start(t, &named)
	first.send(t, logsOf("b"))

	second := start(t, config)
	err := first.ConsumeLogs(t.Context(), logsOf("refused"))
	require.ErrorIs(t, err, onceward.ErrFenced)
	require.False(t, consumererror.IsPermanent(err))
	require.EqualValues(t, componentstatus.StatusPermanentError, first.host.status.Load())
	first.stop()

	second.send(t, logsOf("c"))
	other.send(t, logsOf("d"))
	second.stop()
	other.stop()
	require.Equal(t, "abcd", strings.Join(bodies(t, config), ""))
}

func TestAnExporterThatWasCutOffDoesNotFenceItsSuccessor(t *testing.T) {
	config, proxy := onS3(t)
	first := start(t, config)
	proxy.Store(new(func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter)) {
		deny(w, http.StatusForbidden, "InvalidAccessKeyId")
	}))
	ctx, leave := context.WithCancel(t.Context())
	go first.ConsumeLogs(ctx, logsOf("lost"))
	eventually(t, func() bool { return first.host.status.Load() == int32(componentstatus.StatusRecoverableError) })
	leave()

	direct := *config
	direct.S3Uploader.Endpoint = ""
	second := start(t, &direct)
	proxy.Store(nil)
	<-first.writer().ended
	second.send(t, logsOf("kept"))
	second.stop()
	require.Equal(t, []string{"kept"}, bodies(t, config))
}

func TestAnExporterWhoseReopeningFailsTellsItsOwnTakeoverFromASuccessors(t *testing.T) {
	for _, hasSuccessor := range []bool{false, true} {
		config, proxy := onS3(t)
		first := start(t, config)
		var takeovers atomic.Int32
		proxy.Store(new(func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter)) {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".epoch") {
				defer takeovers.Add(1)
			}
			// With a successor, no later try of the first may fence that either.
			if isManifest(r) || (hasSuccessor && r.Method == http.MethodPut && takeovers.Load() > 0) {
				deny(w, http.StatusForbidden, "InvalidAccessKeyId")
			} else {
				pass(w)
			}
		}))
		ctx, leave := context.WithCancel(t.Context())
		go first.ConsumeLogs(ctx, logsOf("lost"))
		eventually(t, func() bool { return takeovers.Load() > 0 })
		leave()

		last := first
		if hasSuccessor {
			direct := *config
			direct.S3Uploader.Endpoint = ""
			last = start(t, &direct)
			<-first.writer().ended
		}
		proxy.Store(nil)
		eventually(t, func() bool { return last.ConsumeLogs(t.Context(), logsOf("kept")) == nil })
		last.stop()
		require.Equal(t, []string{"kept"}, bodies(t, config))
	}
}

func TestInAnOutageASenderIsToldToRetryAndAShutdownEnds(t *testing.T) {
	config, proxy := onS3(t)
	config.Retry.Enabled = true
	exporter := start(t, config)
	exporter.send(t, logsOf("kept"))
	config.Timeout = 50 * time.Millisecond
	proxy.Store(new(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		deny(w, http.StatusServiceUnavailable, "SlowDown")
	}))
	err := exporter.ConsumeLogs(fromNetwork(t.Context(), nil), logsOf("refused"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.False(t, consumererror.IsPermanent(err))
	exporter.stop()

	proxy.Store(nil)
	start(t, config).stop()
	require.Equal(t, []string{"kept"}, bodies(t, config))
}

func TestAStoreThatRefusesFailsTheStart(t *testing.T) {
	file := onDisk(t)
	file.Path += "/file"
	require.NoError(t, os.WriteFile(file.Path, nil, 0o600))
	noBucket, _ := onS3(t)
	noBucket.Path = "s3://no-such-bucket"
	badName := onDisk(t)
	badName.Name = "a/b"
	foreign := onDisk(t)
	client := must(foreign.newClient())
	defer client.Close()
	sink, _, err := client.Sink(t.Context(), "logs", nil)
	require.NoError(t, err)
	must(sink.Finish(t.Context(), []byte("another program's position")))

	for _, config := range []*Config{file, noBucket, badName, foreign} {
		created := must(NewFactory().CreateLogs(t.Context(), settings(), config))
		err := created.Start(t.Context(), &host{})
		require.Error(t, err, config.Path)
		require.Equal(t, config == foreign, errors.Is(err, errForeignState))
		require.NoError(t, created.Shutdown(t.Context()))
	}
}
