package otelexporter

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"onceward"
	"onceward/otelexporter/internal/metadata"
)

// telemetry tells the Collector how a writer is doing: in its log, its metrics and its status.
type telemetry struct {
	logger  *zap.Logger
	builder *metadata.TelemetryBuilder
	labels  metric.MeasurementOption
	host    component.Host
	// The last failure that was logged, until the store works again.
	failure string
}

func newTelemetry(settings exporter.Settings, signal string) (*telemetry, error) {
	builder, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	labels := metric.WithAttributes(attribute.String("exporter", settings.ID.String()), attribute.String("signal", signal))
	return &telemetry{logger: settings.Logger, builder: builder, labels: labels}, err
}

func (t *telemetry) count(counter metric.Int64Counter, count int64) {
	counter.Add(context.Background(), count, t.labels)
}

func (t *telemetry) duplicates(items int) {
	t.count(t.builder.ExporterOncewardDuplicateItems, int64(items))
}

func (t *telemetry) checkpointed(took time.Duration) {
	t.builder.ExporterOncewardCheckpointDuration.Record(context.Background(), took.Seconds(), t.labels)
}

func (t *telemetry) progressed(progress onceward.Progress) {
	t.count(t.builder.ExporterOncewardEvictedFiles, int64(progress.Evicted))
	t.count(t.builder.ExporterOncewardPublishedFiles, int64(len(progress.Published)))
	for _, file := range progress.Published {
		t.count(t.builder.ExporterOncewardPublishedSize, file.Bytes)
		t.logger.Debug("Published a file", zap.String("file", file.Target), zap.Int64("bytes", file.Bytes))
	}
}

func (t *telemetry) failed(err error) {
	t.count(t.builder.ExporterOncewardStoreFailures, 1)
	if err.Error() != t.failure {
		t.failure = err.Error()
		t.logger.Warn("The store has failed. Batches are refused until it works again", zap.Error(err))
		componentstatus.ReportStatus(t.host, componentstatus.NewRecoverableErrorEvent(err))
	}
}

func (t *telemetry) working() {
	if t.failure != "" {
		t.failure = ""
		t.logger.Info("The store works again")
		componentstatus.ReportStatus(t.host, componentstatus.NewEvent(componentstatus.StatusOK))
	}
}

func (t *telemetry) fenced(err error) {
	t.logger.Error("Fenced. All batches are refused from now on", zap.Error(err))
	componentstatus.ReportStatus(t.host, componentstatus.NewPermanentErrorEvent(err))
}

func (t *telemetry) leftOpen(err error) {
	t.logger.Warn("Stopping without the store. What was acknowledged is durable, and appears after the next start", zap.Error(err))
}
