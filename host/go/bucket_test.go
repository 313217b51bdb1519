package onceward_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"onceward"
)

// bucket is a MultipartStore in memory, for one goroutine.
type bucket struct {
	objects map[string]stored
	uploads map[onceward.Upload]*upload
	last    int
}

type stored struct {
	data           []byte
	version, token string
}

type upload struct {
	token string
	parts map[int]stored
}

func (b *bucket) store(data []byte, token string) stored {
	b.last++
	return stored{bytes.Clone(data), fmt.Sprint(b.last), token}
}

func (*bucket) Limits() onceward.PartLimits { return onceward.PartLimits{PartSize: 1 << 16} }

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.Send(ctx, name, data, "", onceward.Condition{Absent: true})
}

func (b *bucket) Send(_ context.Context, name string, data []byte, token string, condition onceward.Condition) error {
	there, exists := b.objects[name]
	if condition.Absent && exists {
		return fs.ErrExist
	}
	if condition.Version != "" && condition.Version != there.version {
		return onceward.FaultChanged
	}
	b.objects[name] = b.store(data, token)
	return nil
}

func (b *bucket) ReadAt(_ context.Context, name string, p []byte, offset int64) (int, error) {
	object, exists := b.objects[name]
	if !exists {
		return 0, fs.ErrNotExist
	}
	return bytes.NewReader(object.data).ReadAt(p, offset)
}

func (b *bucket) Stat(_ context.Context, name string) (onceward.Entry, error) {
	object, exists := b.objects[name]
	if !exists {
		return onceward.Entry{}, fs.ErrNotExist
	}
	return onceward.Entry{Size: int64(len(object.data)), Version: object.version, Token: object.token}, nil
}

func (b *bucket) List(ctx context.Context, directory, prefix string) (entries []onceward.Entry, _ error) {
	directory = strings.TrimPrefix(directory+"/", "/")
	found := map[string]onceward.Entry{}
	for name := range b.objects {
		if strings.HasPrefix(name, directory+prefix) {
			own, _, isDirectory := strings.Cut(name[len(directory):], "/")
			found[own] = must(b.Stat(ctx, name))
			if isDirectory {
				found[own] = onceward.Entry{Kind: onceward.EntryDirectory}
			}
		}
	}
	for own, entry := range found {
		entry.Name = own
		entries = append(entries, entry)
	}
	return entries, nil
}

func (b *bucket) Delete(_ context.Context, name string) error {
	delete(b.objects, name)
	return nil
}

func (b *bucket) Begin(_ context.Context, name, token string) (string, error) {
	id := b.store(nil, "").version
	b.uploads[onceward.Upload{Name: name, ID: id}] = &upload{token, map[int]stored{}}
	return id, nil
}

func (b *bucket) SendPart(_ context.Context, to onceward.Upload, number int, data []byte) (string, error) {
	if b.uploads[to] == nil {
		return "", fs.ErrNotExist
	}
	b.uploads[to].parts[number] = b.store(data, "")
	return b.uploads[to].parts[number].version, nil
}

func (b *bucket) CopyPart(ctx context.Context, to onceward.Upload, number int, source onceward.Range) (string, error) {
	object, exists := b.objects[source.Name]
	if !exists {
		return "", fs.ErrNotExist
	}
	if source.Version != "" && source.Version != object.version {
		return "", onceward.FaultChanged
	}
	return b.SendPart(ctx, to, number, object.data[source.Offset:][:source.Length])
}

func (b *bucket) Complete(ctx context.Context, which onceward.Upload, tags []string, condition onceward.Condition) error {
	upload := b.uploads[which]
	if upload == nil {
		return fs.ErrNotExist
	}
	var whole []byte
	for index, tag := range tags {
		if upload.parts[index+1].version != tag {
			return onceward.FaultChanged
		}
		whole = append(whole, upload.parts[index+1].data...)
	}
	if err := b.Send(ctx, which.Name, whole, upload.token, condition); err != nil {
		return err
	}
	return b.Abort(ctx, which)
}

func (b *bucket) Abort(_ context.Context, which onceward.Upload) error {
	delete(b.uploads, which)
	return nil
}

func (b *bucket) Parts(_ context.Context, which onceward.Upload) (map[int]string, error) {
	if b.uploads[which] == nil {
		return nil, fs.ErrNotExist
	}
	tags := map[int]string{}
	for number, part := range b.uploads[which].parts {
		tags[number] = part.version
	}
	return tags, nil
}

func (b *bucket) Uploads(_ context.Context, name string) (map[string]time.Time, error) {
	open := map[string]time.Time{}
	for each := range b.uploads {
		if each.Name == name {
			open[each.ID] = time.Time{}
		}
	}
	return open, nil
}

func TestAMultipartStoreConformsAndResumesAStream(t *testing.T) {
	store := &bucket{objects: map[string]stored{}, uploads: map[onceward.Upload]*upload{}}
	client := must(onceward.NewClient(store))
	defer client.Close()
	check(t, client.Conformance(t.Context(), ""))

	half := strings.Repeat("0123456789", 15_000)
	stream := must(client.Open(t.Context(), "file", nil))
	must(stream.WriteString(half))
	handle := must(stream.Persist(t.Context()))
	stream.Close()
	stream = must(client.Recover(t.Context(), handle, nil))
	defer stream.Close()
	must(stream.WriteString(half))
	must(stream.Commit(t.Context()))
	equal(t, string(store.objects["file"].data) == half+half, true)
	equal(t, len(store.uploads), 0)
}
