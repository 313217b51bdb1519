package onceward

// #include "bridge.h"
import "C"

import "context"

// Client works on one store, and names everything from that store's root, as in day=1/report.csv. The root itself
// is "".
type Client struct {
	object *object[*C.onceward_client]
}

func newClient(client *C.onceward_client, err error) (*Client, error) {
	if err != nil {
		return nil, err
	}
	free := func(client *C.onceward_client) { C.onceward_client_free(client) }
	return &Client{newObject("client", client, free)}, nil
}

// Open starts a stream to target. Whether another file has that name is judged at the commit. The options may be
// nil. The stream's writes end with ctx.
func (c *Client) Open(ctx context.Context, target string, options *StreamOptions) (*Stream, error) {
	return openStream(ctx, c.object.callShared, func(client *C.onceward_client, stream streamResult) failure {
		return C.onceward_client_open(client, text(target), options.settings().text(), stream)
	})
}

// Recover checks the bytes that a handle covers, and goes on after them. It changes no stored byte, so it can be
// repeated, also from an older handle. It fails with the code published once the stream is committed.
func (c *Client) Recover(ctx context.Context, handle Handle, options *StreamOptions) (*Stream, error) {
	return openStream(ctx, c.object.callShared, func(client *C.onceward_client, stream streamResult) failure {
		return C.onceward_client_recover(client, data(handle), size(handle), options.settings().text(), stream)
	})
}

// Commit publishes the bytes that a handle covers, and says whether it was this call that did. It can be repeated
// after any failure or crash.
func (c *Client) Commit(ctx context.Context, handle Handle) (isNew bool, err error) {
	var published C.bool
	err = c.object.callShared(ctx, func(client *C.onceward_client) failure {
		return C.onceward_client_commit(client, data(handle), size(handle), &published)
	})
	return bool(published), err
}

// Discard deletes all that a handle's stream has staged. A published file stays.
func (c *Client) Discard(ctx context.Context, handle Handle) error {
	return c.object.callShared(ctx, func(client *C.onceward_client) failure {
		return C.onceward_client_discard(client, data(handle), size(handle))
	})
}

// Close frees it. What it has opened goes on working.
func (c *Client) Close() error { return c.object.close() }

// callWith is for a call that needs a second client, which may be the same one, or nil.
func (c *Client) callWith(other *Client, second **C.onceward_client) caller[*C.onceward_client] {
	return func(ctx context.Context, work func(*C.onceward_client) failure) error {
		if other != nil && other != c {
			other.object.mutex.RLock()
			defer other.object.mutex.RUnlock()
			if err := other.object.checkOpen(); err != nil {
				return err
			}
		}
		return c.object.callShared(ctx, func(client *C.onceward_client) failure {
			if other != nil {
				*second = other.object.pointer
			}
			return work(client)
		})
	}
}
