package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"onceward"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// scratch gives a client in an empty directory.
func scratch() (client *onceward.Client, remove func()) {
	directory := must(os.MkdirTemp("", "onceward"))
	stores := must(onceward.NewStores(nil))
	defer stores.Close()
	client = must(stores.Client(directory))
	return client, func() {
		client.Close()
		os.RemoveAll(directory)
	}
}

func Example() {
	ctx := context.Background()
	directory := must(os.MkdirTemp("", "onceward"))
	defer os.RemoveAll(directory)
	url := directory + "/report.csv" // or s3://bucket/report.csv

	stores := must(onceward.NewStores(nil))
	defer stores.Close()
	stream := must(stores.Open(ctx, url, nil))
	fmt.Fprintln(stream, "id,total")
	handle := must(stream.Persist(ctx)) // durable; keep it with your source position
	fmt.Fprintln(stream, "lost in the crash")
	stream.Close()

	stream = must(stores.Recover(ctx, url, handle, nil))
	defer stream.Close()
	must(io.Copy(stream, strings.NewReader("1,99\n")))
	must(stream.Commit(ctx)) // the file appears, whole

	fmt.Print(string(must(os.ReadFile(url))))
	// Output:
	// id,total
	// 1,99
}

func ExampleJob() {
	ctx := context.Background()
	client, remove := scratch()
	defer remove()

	for range 2 {
		job, latest, err := client.Checkpoints("state").TakeOver(ctx, nil)
		if err != nil {
			log.Panic(err)
		}
		if latest != nil {
			fmt.Printf("going on from %s\n", must(latest.State(ctx)))
		} else {
			file := must(job.Open(ctx, "out/part-0", nil))
			fmt.Fprintln(file, "records 0 to 99")
			sealed := must(file.Seal(ctx))
			must(job.Save(ctx, onceward.Contents{State: []byte("100"), Files: []onceward.Handle{sealed}}))
			file.Close()
		}
		job.Close()
	}
	// Output: going on from 100
}

func ExampleSink() {
	ctx := context.Background()
	client, remove := scratch()
	defer remove()

	sink, _, err := client.Sink(ctx, "out", &onceward.SinkOptions{Suffix: ".csv", Header: "celsius\n"})
	if err != nil {
		log.Panic(err)
	}
	defer sink.Close()
	if err := sink.WriteRecord(must(onceward.PartitionName("sensor", "roof/north")), []byte("21.5\n")); err != nil {
		log.Panic(err)
	}
	fmt.Println(must(sink.Finish(ctx, []byte("1"))).Published)
	// Output: [{out/sensor=roof%2Fnorth/part-00000000000000000001.csv 13}]
}

func ExampleError() {
	ctx := context.Background()
	client, remove := scratch()
	defer remove()

	for _, text := range []string{"first", "second"} {
		stream := must(client.Open(ctx, "file", nil))
		defer stream.Close()
		fmt.Fprint(stream, text)

		var failure *onceward.Error
		if _, err := stream.Commit(ctx); errors.As(err, &failure) {
			fmt.Println(errors.Is(err, onceward.ErrConflict), failure.Code)
			fmt.Println(failure.Remedy)
		}
	}
	// Output:
	// true target-differs
	// choose another name, move the target away, or ask to overwrite it
}
