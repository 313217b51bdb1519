// Load sends batches of log records that it has encoded before, so that it leaves the processors to the Collector.
// It prints a line once it is ready, begins at a line of input, and ends once all are acknowledged.
//
//	load URL SENDERS BATCHES RECORDS_IN_EACH
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	service "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/proto"
)

// So many differ, which is more than a compressor sees at once.
const different = 64

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func text(format string, values ...any) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: fmt.Sprintf(format, values...)}}
}

func batch(random *rand.Rand, size int) []byte {
	var records []*logs.LogRecord
	for range size {
		now := uint64(time.Now().UnixNano())
		records = append(records, &logs.LogRecord{
			TimeUnixNano:         now,
			ObservedTimeUnixNano: now,
			SeverityNumber:       logs.SeverityNumber_SEVERITY_NUMBER_INFO,
			SeverityText:         "INFO",
			Body:                 text("GET /orders/%d for customer %d took %d ms", random.IntN(1e9), random.IntN(1e5), random.IntN(500)),
			Attributes: []*common.KeyValue{
				{Key: "request.id", Value: text("%016x", random.Uint64())},
				{Key: "client.address", Value: text("10.0.%d.%d", random.IntN(256), random.IntN(256))},
			},
		})
	}
	return must(proto.Marshal(&service.ExportLogsServiceRequest{ResourceLogs: []*logs.ResourceLogs{{
		Resource:  &resource.Resource{Attributes: []*common.KeyValue{{Key: "service.name", Value: text("shop")}}},
		ScopeLogs: []*logs.ScopeLogs{{LogRecords: records}},
	}}}))
}

func main() {
	number := func(at int) int { return must(strconv.Atoi(os.Args[at])) }
	random := rand.New(rand.NewPCG(1, 2))
	var batches [different][]byte
	for index := range batches {
		batches[index] = batch(random, number(4))
	}
	fmt.Println("ready")
	must(fmt.Scanln())

	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: number(2)}}
	var sent atomic.Int64
	var senders sync.WaitGroup
	for range number(2) {
		senders.Go(func() {
			for next := int(sent.Add(1)); next <= number(3); next = int(sent.Add(1)) {
				reply := must(client.Post(os.Args[1], "application/x-protobuf", bytes.NewReader(batches[next%different])))
				body := must(io.ReadAll(reply.Body))
				reply.Body.Close()
				if reply.StatusCode != http.StatusOK {
					log.Fatalf("%s: %q", reply.Status, body)
				}
			}
		})
	}
	senders.Wait()
}
