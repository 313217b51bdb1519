package otelexporter

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.uber.org/zap/exp/zapslog"
	"golang.org/x/sync/semaphore"

	"onceward"
)

const (
	// The persistent queue stores a batch's metadata with it, and gives it back after a kill.
	queueID = "onceward-queue-id"
	// A sender may name each batch with this header.
	senderID = "idempotency-key"

	// Bytes of binary OTLP that are being encoded or wait for a checkpoint. Further batches wait as they are.
	mostUnderWay = 16 << 20
	// A checkpoint holds only so many files, so a batch with more resources than this is stored in pieces.
	pieceResources = 2048
)

// signalExporter turns the batches of one signal into deliveries for its writer.
type signalExporter struct {
	config      *Config
	logger      *slog.Logger
	partitioner *partitioner
	room        *semaphore.Weighted
	writer      *writer
}

func newSignalExporter(settings exporter.Settings, config *Config, signal string) (*signalExporter, error) {
	partitioner, err := newPartitioner(config)
	if err != nil {
		return nil, err
	}
	telemetry, err := newTelemetry(settings, signal)
	if err != nil {
		return nil, err
	}
	return &signalExporter{
		config:      config,
		logger:      slog.New(zapslog.NewHandler(settings.Logger.Core(), zapslog.AddStacktraceAt(slog.LevelError+1))),
		partitioner: partitioner,
		room:        semaphore.NewWeighted(mostUnderWay),
		writer:      newWriter(config, signal, telemetry),
	}, nil
}

func (e *signalExporter) helperOptions() []exporterhelper.Option {
	return []exporterhelper.Option{
		exporterhelper.WithStart(e.start),
		exporterhelper.WithQueue(e.config.Queue),
		exporterhelper.WithRetry(e.config.Retry),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}),
	}
}

func (e *signalExporter) start(ctx context.Context, host component.Host) error {
	onceward.SetLogger(e.logger)
	return e.writer.start(ctx, host)
}

// shutDown sets the writer's deadline first, since the queue waits for the batches that are with the writer.
func (e *signalExporter) shutDown(ctx context.Context, helper component.Component) error {
	defer e.writer.abortSoon(ctx)()
	err := helper.Shutdown(ctx)
	e.writer.stop()
	return err
}

// admit gives the context for a batch that enters the exporter.
func (e *signalExporter) admit(ctx context.Context) (context.Context, context.CancelFunc) {
	info := client.FromContext(ctx)
	if e.config.hasPersistentQueue() {
		// The rest would only put the senders' credentials in the queue.
		kept := map[string][]string{queueID: {rand.Text()}, senderID: info.Metadata.Get(senderID)}
		ctx = client.NewContext(ctx, client.Info{Metadata: client.NewMetadata(kept)})
	}
	// Any other source would drop the batch, and so it waits for as long as that takes.
	if isRemote := info.Addr != nil; isRemote && e.config.Timeout > 0 {
		return context.WithTimeout(ctx, e.config.Timeout)
	}
	return ctx, func() {}
}

// push returns once the batch is durable.
func (e *signalExporter) push(ctx context.Context, data batch) error {
	if data.items() == 0 {
		return nil
	}
	weight := int64(min(data.size(), mostUnderWay))
	if err := e.room.Acquire(ctx, weight); err != nil {
		return fmt.Errorf("too much data is waiting for the store: %w", err)
	}
	defer e.room.Release(weight)

	timeDirectory := e.partitioner.directoryOfTime(time.Now())
	var stored []*delivery
	tooLarge := 0
	for piece := range e.piecesOf(data) {
		delivered, err := e.store(ctx, piece, timeDirectory)
		if err != nil {
			e.writer.disown(stored)
			return err
		}
		stored = append(stored, delivered)
		tooLarge += delivered.tooLarge
	}
	if tooLarge > 0 {
		return consumererror.NewPermanent(fmt.Errorf(
			"%d of the batch's %d items fit no line of 16 MiB with their resource and scope, and only the others are stored; cut long values before they are exported",
			tooLarge, data.items()))
	}
	return nil
}

// piece is a batch, or the part of it from its resource number first.
type piece struct {
	batch
	first int
}

func (e *signalExporter) piecesOf(data batch) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		if data.resources() <= pieceResources || len(e.config.GroupBy.ResourceAttributes) == 0 {
			yield(piece{data, 0})
			return
		}
		for indices := range slices.Chunk(allResources(data), pieceResources) {
			if !yield(piece{data.withResources(indices), indices[0]}) {
				return
			}
		}
	}
}

func (e *signalExporter) store(ctx context.Context, data piece, timeDirectory string) (*delivery, error) {
	whole, err := encode(data.batch, e.partitioner, timeDirectory)
	if err != nil {
		return nil, consumererror.NewPermanent(err)
	}
	identity := data.identify()
	delivered := &delivery{ctx: ctx, encoded: whole, items: data.items(), records: identity.records}
	delivered.evidence = e.weigh(ctx, data, identity, &whole)

	// Only this goroutine may read the batch, so the writer hands it back to be encoded without its repeats.
	repeats := map[int]bool{}
	for {
		known, err := e.writer.deliver(delivered)
		if err != nil || len(known) == 0 {
			return delivered, err
		}
		for _, record := range known {
			repeats[record.index] = true
		}
		rest := filter(data.batch, func(index int) bool { return !repeats[index] })
		delivered.items = rest.items()
		delivered.records = slices.DeleteFunc(delivered.records, func(record identifiedRecord) bool { return repeats[record.index] })
		if delivered.encoded, err = encode(rest, e.partitioner, timeDirectory); err != nil {
			return nil, consumererror.NewPermanent(err)
		}
	}
}

// weigh takes the evidence that knows most repeats. The queue's id needs no hash of the lines.
func (e *signalExporter) weigh(ctx context.Context, data piece, identity identity, whole *encoded) evidence {
	metadata := client.FromContext(ctx).Metadata
	name := func(header, id string) *keyText {
		return new(keyText).string(header).string(id).number(data.first).number(data.resources())
	}
	if identity.isUnique {
		return evidence{whole.content(), proof}
	}
	if ids := metadata.Get(senderID); len(ids) == 1 && ids[0] != "" {
		content := whole.content()
		return evidence{name(senderID, ids[0]).bytes(content[:]).key(), proof}
	}
	// Without the queue, that header could only be a sender's.
	if ids := metadata.Get(queueID); len(ids) == 1 && e.config.hasPersistentQueue() {
		return evidence{name(queueID, ids[0]).key(), proof}
	}
	if identity.clock.isTelling() {
		return evidence{whole.content(), clockedContent}
	}
	return evidence{whole.content(), plainContent}
}
