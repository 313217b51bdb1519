// Numbers writes each number once, into files of up to 1,000 bytes, however often it is killed. Ctrl-C stops it too.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"

	"onceward"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: numbers DIRECTORY_OR_URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string) error {
	stores, err := onceward.NewStores(nil)
	if err != nil {
		return err
	}
	defer stores.Close()
	client, err := stores.Client(url)
	if err != nil {
		return err
	}
	defer client.Close()

	sink, position, err := client.Sink(ctx, "out", &onceward.SinkOptions{Suffix: ".txt", RollSize: 1000})
	if err != nil {
		return err
	}
	defer sink.Close()
	next := 0
	if position != nil {
		if next, err = strconv.Atoi(string(position)); err != nil {
			return err
		}
	}

	for next < 1020 {
		if _, err := fmt.Fprintln(sink, next); err != nil {
			return err
		}
		next++
		if next%10 == 0 || sink.WantsCheckpoint() {
			if _, err := sink.Checkpoint(ctx, []byte(strconv.Itoa(next))); err != nil {
				return err
			}
		}
	}
	_, err = sink.Finish(ctx, []byte(strconv.Itoa(next)))
	return err
}
