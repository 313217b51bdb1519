//go:generate ./generate

// Package otelexporter is an exporter for the OpenTelemetry Collector. It writes logs, traces and metrics to a disk or
// S3 as OTLP JSON lines, acknowledges a batch only once it is durable, and stores it once wherever that can be proved.
package otelexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"onceward/otelexporter/internal/metadata"
)

// NewFactory gives the factory of the exporter.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(
		metadata.Type,
		func() component.Config { return defaultConfig() },
		exporter.WithLogs(createLogs, metadata.LogsStability),
		exporter.WithTraces(createTraces, metadata.TracesStability),
		exporter.WithMetrics(createMetrics, metadata.MetricsStability),
	)
}

// Each of these stands in front of the Collector's queue and retries, which are in front of the exporter.

type logsEntrance struct {
	exporter.Logs
	exporter *signalExporter
}

func (e logsEntrance) ConsumeLogs(ctx context.Context, data plog.Logs) error {
	ctx, cancel := e.exporter.admit(ctx)
	defer cancel()
	return e.Logs.ConsumeLogs(ctx, data)
}

func (e logsEntrance) Shutdown(ctx context.Context) error { return e.exporter.shutDown(ctx, e.Logs) }

func createLogs(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Logs, error) {
	e, err := newSignalExporter(settings, config.(*Config), "logs")
	if err != nil {
		return nil, err
	}
	push := func(ctx context.Context, data plog.Logs) error { return e.push(ctx, logs{data}) }
	helper, err := exporterhelper.NewLogs(ctx, settings, config, push, e.helperOptions()...)
	return logsEntrance{helper, e}, err
}

type tracesEntrance struct {
	exporter.Traces
	exporter *signalExporter
}

func (e tracesEntrance) ConsumeTraces(ctx context.Context, data ptrace.Traces) error {
	ctx, cancel := e.exporter.admit(ctx)
	defer cancel()
	return e.Traces.ConsumeTraces(ctx, data)
}

func (e tracesEntrance) Shutdown(ctx context.Context) error {
	return e.exporter.shutDown(ctx, e.Traces)
}

func createTraces(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Traces, error) {
	e, err := newSignalExporter(settings, config.(*Config), "traces")
	if err != nil {
		return nil, err
	}
	push := func(ctx context.Context, data ptrace.Traces) error { return e.push(ctx, traces{data}) }
	helper, err := exporterhelper.NewTraces(ctx, settings, config, push, e.helperOptions()...)
	return tracesEntrance{helper, e}, err
}

type metricsEntrance struct {
	exporter.Metrics
	exporter *signalExporter
}

func (e metricsEntrance) ConsumeMetrics(ctx context.Context, data pmetric.Metrics) error {
	ctx, cancel := e.exporter.admit(ctx)
	defer cancel()
	return e.Metrics.ConsumeMetrics(ctx, data)
}

func (e metricsEntrance) Shutdown(ctx context.Context) error {
	return e.exporter.shutDown(ctx, e.Metrics)
}

func createMetrics(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Metrics, error) {
	e, err := newSignalExporter(settings, config.(*Config), "metrics")
	if err != nil {
		return nil, err
	}
	push := func(ctx context.Context, data pmetric.Metrics) error { return e.push(ctx, metrics{data}) }
	helper, err := exporterhelper.NewMetrics(ctx, settings, config, push, e.helperOptions()...)
	return metricsEntrance{helper, e}, err
}
