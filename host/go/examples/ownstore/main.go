// Ownstore brings a store of its own, checks it, and resumes a stream on it.
package main

import (
	"context"
	"fmt"
	"log"

	"onceward"
)

func main() {
	if err := run(context.Background(), newMemory()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, store onceward.AppendStore) error {
	client, err := onceward.NewClient(store)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Conformance(ctx, ""); err != nil {
		return err
	}

	stream, err := client.Open(ctx, "report.csv", nil)
	if err != nil {
		return err
	}
	fmt.Fprintln(stream, "id,total")
	handle, err := stream.Persist(ctx)
	stream.Close() // as in a crash
	if err != nil {
		return err
	}

	if stream, err = client.Recover(ctx, handle, nil); err != nil {
		return err
	}
	defer stream.Close()
	fmt.Fprintln(stream, "1,99")
	if _, err := stream.Commit(ctx); err != nil {
		return err
	}
	fmt.Println("the store is sound, and has report.csv")
	return nil
}
