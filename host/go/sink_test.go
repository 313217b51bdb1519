package onceward_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"onceward"
)

func openSink(t *testing.T, client *onceward.Client, options *onceward.SinkOptions) (*onceward.Sink, []byte) {
	sink, position, err := client.Sink(t.Context(), "", options)
	check(t, err)
	t.Cleanup(func() { sink.Close() })
	return sink, position
}

func published(directory string) (all string) {
	for _, file := range must(filepath.Glob(directory + "/part-*")) {
		all += string(must(os.ReadFile(file)))
	}
	return all
}

func TestGatheredRecordsKeepTheirPartitionsAndOrder(t *testing.T) {
	root := t.TempDir()
	sink, _ := openSink(t, clientAt(t, root), &onceward.SinkOptions{RollSize: 300_000})
	random := rand.New(rand.NewPCG(1, 2))
	expected := map[string]*strings.Builder{"a": {}, "b": {}}
	partition := "a"
	for number := range 3000 {
		if random.IntN(100) == 0 {
			partition = []string{"a", "b"}[random.IntN(2)]
			fails(t, sink.WriteRecord("../up", []byte("refused\n")), onceward.Code("bad-name"))
		}
		if random.IntN(1000) == 0 {
			must(sink.Checkpoint(t.Context(), nil))
		}
		record := strings.Repeat(fmt.Sprintln(number), random.IntN(1<<random.IntN(15)))
		check(t, sink.WriteRecord(partition, []byte(record)))
		expected[partition].WriteString(record)
	}
	fails(t, errorOf(sink.Write(make([]byte, onceward.MaxRecord+1))), onceward.Code("too-large"))
	must(sink.Finish(t.Context(), nil))
	for partition, text := range expected {
		equal(t, published(root+"/"+partition) == text.String(), true)
	}
	check(t, sink.Close())
	fails(t, errorOf(sink.Write([]byte("late\n"))), fs.ErrClosed)
}

func TestCloseSaysThatItDropsRecords(t *testing.T) {
	root := t.TempDir()
	client := clientAt(t, root)
	sink, position := openSink(t, client, nil)
	equal(t, position == nil, true)
	must(sink.Write([]byte("kept\n")))
	check(t, sink.SetEntry("key", []byte{}))
	must(sink.Checkpoint(t.Context(), nil))
	must(sink.Write(nil))
	must(sink.Write([]byte("dropped\n")))
	fails(t, sink.Close(), onceward.Code("unsaved"))
	equal(t, published(root), "")

	sink, position = openSink(t, client, nil)
	equal(t, position != nil, true)
	equal(t, fmt.Sprint(must(sink.Entries(t.Context()))), "map[key:[]]")
	must(sink.Finish(t.Context(), nil))
	equal(t, published(root), "kept\n")
}

func TestWholeFilesAndTwoPhases(t *testing.T) {
	root := t.TempDir()
	client := clientAt(t, root)
	sink, _ := openSink(t, client, nil)
	cause := errors.New("the encoder broke")
	for _, outcome := range []error{cause, nil} {
		err := sink.WriteFile(t.Context(), "", ".bin", func(file *onceward.Stream) error {
			must(fmt.Fprint(file, "ends in ", outcome))
			return outcome
		})
		equal(t, err, outcome)
	}
	check(t, sink.Prepare(t.Context(), 7, []byte("seven")))
	equal(t, published(root), "")

	completed := uint64(7)
	_, position := openSink(t, client, &onceward.SinkOptions{Restore: &completed})
	equal(t, string(position), "seven")
	equal(t, published(root), "ends in <nil>")
	fails(t, sink.Check(t.Context()), onceward.ErrFenced)
}
