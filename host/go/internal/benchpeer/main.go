// Benchpeer writes a file for each line of input: who, path, record size, records, records between persists.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"onceward"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	// Programs have a context that can end, which costs each call a little.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stores := must(onceward.NewStores(nil))
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		words := strings.Split(input.Text(), "\t")
		record := make([]byte, must(strconv.Atoi(words[2])))
		count := must(strconv.Atoi(words[3]))
		persistEvery := must(strconv.Atoi(words[4]))
		rand.Read(record)

		stream := must(stores.Open(ctx, words[1], nil))
		for written := 1; written <= count; written++ {
			must(stream.Write(record))
			if written%persistEvery == 0 || written == count {
				must(stream.Persist(ctx))
			}
		}
		must(stream.Commit(ctx))
		stream.Close()
		fmt.Println("ok ")
	}
}
