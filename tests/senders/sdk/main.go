// Sdk sends numbered log records over gRPC, and a span for each tenth over HTTP, with the OpenTelemetry SDK. It sends
// each batch again until that is acknowledged, and then prints how many records are.
//
//	sdk GRPC_ADDRESS HTTP_ADDRESS RECORDS SENDERS SENDERS_WITH_UIDS
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	batchSize = 250
	pause     = 50 * time.Millisecond
	patience  = 30 * time.Second
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// gatherer stands in for the SDK's batch processor, which drops records and does not say which were acknowledged.
type gatherer struct {
	sdklog.Processor
	records []sdklog.Record
}

func (g *gatherer) Enabled(context.Context, sdklog.EnabledParameters) bool { return true }

func (g *gatherer) OnEmit(_ context.Context, record *sdklog.Record) error {
	g.records = append(g.records, record.Clone())
	return nil
}

func untilAcknowledged(export func() error) {
	for export() != nil {
		time.Sleep(pause)
	}
}

type run struct {
	grpcAddress, httpAddress string
	records                  int64
	next, acknowledged       atomic.Int64
}

func (r *run) send(service string, hasUIDs bool) {
	ctx := context.Background()
	reconnect := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: pause, Multiplier: 1, MaxDelay: pause},
		MinConnectTimeout: patience,
	})
	logExporter := must(otlploggrpc.New(ctx, otlploggrpc.WithEndpoint(r.grpcAddress), otlploggrpc.WithInsecure(),
		otlploggrpc.WithTimeout(patience), otlploggrpc.WithRetry(otlploggrpc.RetryConfig{}), otlploggrpc.WithDialOption(reconnect)))
	spanExporter := must(otlptracehttp.New(ctx, otlptracehttp.WithEndpoint(r.httpAddress), otlptracehttp.WithInsecure(),
		otlptracehttp.WithTimeout(patience), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{})))

	origin := resource.NewSchemaless(attribute.String("service.name", service))
	logs := &gatherer{}
	spans := tracetest.NewSpanRecorder()
	logger := sdklog.NewLoggerProvider(sdklog.WithResource(origin), sdklog.WithProcessor(logs)).Logger("sdk")
	tracer := sdktrace.NewTracerProvider(sdktrace.WithResource(origin), sdktrace.WithSpanProcessor(spans)).Tracer("sdk")

	for {
		first := r.next.Add(batchSize) - batchSize
		if first >= r.records {
			return
		}
		for number := first; number < min(first+batchSize, r.records); number++ {
			var record log.Record
			record.SetBody(attribute.StringValue(fmt.Sprintf("%d is the number of this record", number)))
			if hasUIDs {
				record.AddAttributes(attribute.String("log.record.uid", fmt.Sprint(number)))
			}
			logger.Emit(ctx, record)
			if number%10 == 0 {
				_, span := tracer.Start(ctx, fmt.Sprint(number/10))
				span.End()
			}
		}

		untilAcknowledged(func() error { return logExporter.Export(ctx, logs.records) })
		untilAcknowledged(func() error { return spanExporter.ExportSpans(ctx, spans.Ended()) })
		fmt.Println(r.acknowledged.Add(int64(len(logs.records))))
		logs.records = nil
		spans.Reset()
	}
}

func main() {
	number := func(at int) int { return must(strconv.Atoi(os.Args[at])) }
	r := run{grpcAddress: os.Args[1], httpAddress: os.Args[2], records: int64(number(3))}
	var senders sync.WaitGroup
	for sender := range number(4) {
		senders.Go(func() { r.send(fmt.Sprint("service-", sender%4), sender < number(5)) })
	}
	senders.Wait()
}
