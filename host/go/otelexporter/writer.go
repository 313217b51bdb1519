package otelexporter

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"

	"onceward"
)

const (
	// The start waits so long for a store, and then goes on without it.
	startPatience = 5 * time.Second
	// A shutdown gives the store so long, less what the writer has been waiting for it already.
	shutdownPatience = 10 * time.Second

	// A group waits for its senders for a part of a checkpoint's time, and no longer than this.
	longestLinger = 100 * time.Millisecond

	firstRetry  = 250 * time.Millisecond
	latestRetry = 5 * time.Second
)

// writer owns the sink of one signal. One goroutine runs it, and others reach it through deliveries.
type writer struct {
	config    *Config
	directory string
	telemetry *telemetry

	// abort ends every call on the store.
	ctx        context.Context
	abort      context.CancelFunc
	deliveries chan *delivery
	// How many wait to be taken from there.
	queued atomic.Int64
	// It is nil before the start.
	askToStop func()
	stopping  chan struct{}
	ended     chan struct{}
	// It may be read once ended is closed.
	endedBy error
	// Since when it has waited for the store; nil while it does not.
	waitingSince atomic.Pointer[time.Time]

	mutex    sync.Mutex
	disowned []evidence

	// The rest belongs to its goroutine.
	client *onceward.Client
	sink   *onceward.Sink
	memory *memory
	stamp  stamp
	group  group
	// The run whose checkpoint the sink was opened at.
	predecessor [16]byte
	// Whether an opening has failed since, which may have fenced the sink.
	hasTriedToReopen bool
	// How many deliveries the next group waits for, and until when.
	expected    int
	lingerUntil time.Time
}

func newWriter(config *Config, signal string, telemetry *telemetry) *writer {
	w := &writer{
		config:     config,
		directory:  signal,
		telemetry:  telemetry,
		deliveries: make(chan *delivery),
		stopping:   make(chan struct{}),
		ended:      make(chan struct{}),
	}
	w.ctx, w.abort = context.WithCancel(context.Background())
	rand.Read(w.stamp.Run[:])
	return w
}

// start fails if the store refuses. One that is only away, or full, must not keep the Collector and its queue from running.
func (w *writer) start(ctx context.Context, host component.Host) (err error) {
	if w.client, err = w.config.newClient(); err != nil {
		return err
	}
	w.telemetry.host = host
	w.askToStop = sync.OnceFunc(func() { close(w.stopping) })
	opened := make(chan error, 1)
	go w.run(opened)

	select {
	case err = <-opened:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(startPatience):
	}
	if err == nil || errors.Is(err, onceward.ErrUnavailable) || errors.Is(err, onceward.Code("no-space")) {
		return nil
	}
	w.abort()
	w.stop()
	return err
}

// abortSoon makes sure that a shutdown ends. That is as harmless as a crash.
func (w *writer) abortSoon(ctx context.Context) (release func()) {
	patience := shutdownPatience
	if since := w.waitingSince.Load(); since != nil {
		patience -= time.Since(*since)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	context.AfterFunc(ctx, w.abort)
	return cancel
}

// stop publishes the open files, if the store lets it.
func (w *writer) stop() {
	if w.askToStop != nil {
		w.askToStop()
		<-w.ended
	}
	w.telemetry.builder.Shutdown()
}

func (w *writer) run(opened chan<- error) {
	err := w.open()
	opened <- err
	for retry := firstRetry; ; retry = min(2*retry, latestRetry) {
		if err == nil {
			w.telemetry.working()
			retry = firstRetry
			err = w.serve()
		}
		if err == errShutDown || errors.Is(err, onceward.ErrFenced) || w.ctx.Err() != nil {
			break
		}
		w.telemetry.failed(err)
		if !w.refuseFor(retry, err) {
			break
		}
		err = w.open()
	}
	w.end(err)
}

func (w *writer) end(err error) {
	w.endedBy = errShutDown
	if errors.Is(err, onceward.ErrFenced) {
		// Senders must keep their batches for the successor, so to them this is no permanent error.
		w.endedBy = fmt.Errorf("another Collector writes to this path with this name; stop one, or give each a name: %w", err)
		w.telemetry.fenced(w.endedBy)
	} else if err != errShutDown {
		w.telemetry.leftOpen(err)
	}
	w.refuse(w.endedBy)
	w.closeSink()
	w.client.Close()
	close(w.ended)
}

func (w *writer) closeSink() {
	if w.sink != nil {
		// What it drops has not been acknowledged.
		_ = w.sink.Close()
		w.sink = nil
	}
}

// refuseFor turns deliveries away for a time. It says whether the writer is to go on.
func (w *writer) refuseFor(duration time.Duration, err error) bool {
	over := time.After(duration)
	for {
		select {
		case batch := <-w.deliveries:
			batch.reply(answer{err: err})
		case <-over:
			return true
		case <-w.stopping:
			return false
		case <-w.ctx.Done():
			return false
		}
	}
}

func (w *writer) beginWaiting() {
	w.waitingSince.CompareAndSwap(nil, new(time.Now()))
}

// serve returns only with an error, which is errShutDown after a clean end.
func (w *writer) serve() error {
	idle := time.NewTicker(w.config.idleInterval())
	defer idle.Stop()
	for {
		w.waitingSince.Store(nil)
		var err error
		select {
		case first := <-w.deliveries:
			err = w.storeGroup(first)
			idle.Reset(w.config.idleInterval())
		case <-idle.C:
			err = w.checkpoint(w.sink.Checkpoint)
		case <-w.stopping:
			// The receivers have shut down, and sent their answers.
			w.memory.unsettled = nil
			return cmp.Or(w.checkpoint(w.sink.Finish), errShutDown)
		}
		if err != nil {
			return err
		}
	}
}

// storeGroup leaves the group unanswered if its checkpoint fails, which may have been saved all the same.
func (w *writer) storeGroup(first *delivery) error {
	w.beginWaiting()
	w.stamp.Number++
	if err := w.gather(first); err != nil {
		w.refuse(err)
		return err
	}

	began := time.Now()
	if err := w.checkpoint(w.sink.Checkpoint); err != nil {
		return err
	}
	took := time.Since(began)
	w.telemetry.checkpointed(took)
	w.expected = len(w.group.members) + int(w.queued.Load())
	w.lingerUntil = time.Now().Add(min(took/4, longestLinger))
	w.acknowledge()
	return nil
}

func (w *writer) checkpoint(save func(context.Context, []byte) (onceward.Progress, error)) error {
	w.beginWaiting()
	w.noteDisowned()
	if len(w.memory.newlyUnanswered) > 0 {
		w.stamp.Number++
	}
	w.memory.settle(time.Now())
	position, err := w.memory.save(w.sink, w.stamp)
	if err != nil {
		return err
	}
	progress, err := save(w.ctx, position)
	if err != nil {
		return err
	}
	w.memory.newlyUnanswered = nil
	w.telemetry.progressed(progress)
	return nil
}
