package otelexporter

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"onceward/otelexporter/internal/metadata"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type host struct {
	extensions map[component.ID]component.Component
	status     atomic.Int32
}

func (h *host) GetExtensions() map[component.ID]component.Component { return h.extensions }
func (h *host) Report(event *componentstatus.Event)                 { h.status.Store(int32(event.Status())) }

func onDisk(t *testing.T) *Config {
	config := defaultConfig()
	config.Path = t.TempDir()
	config.Compression = "none"
	config.Retry.Enabled = false
	return config
}

// onS3 puts a proxy in front of the server. Its rule passes a request on by calling pass.
func onS3(t *testing.T) (*Config, *atomic.Pointer[rule]) {
	bucket := os.Getenv("ONCEWARD_TEST_S3")
	require.NotEmpty(t, bucket, "this needs an S3 server: run it with `tests/run go_package`")
	server := httputil.NewSingleHostReverseProxy(must(url.Parse(os.Getenv("AWS_ENDPOINT_URL"))))
	server.Transport = &http.Transport{DisableKeepAlives: true}
	var current atomic.Pointer[rule]
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rule := current.Load(); rule != nil {
			(*rule)(w, r, func(w http.ResponseWriter) { server.ServeHTTP(w, r) })
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)

	config := onDisk(t)
	config.Path = fmt.Sprintf("%s/%x", bucket, rand.Uint64())
	config.S3Uploader.Endpoint = proxy.URL
	return config, &current
}

type rule = func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter))

func isManifest(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".manifest")
}

// holdManifests gives a channel that says when one has been stored, whose answer then waits for release.
func holdManifests(current *atomic.Pointer[rule]) (held chan struct{}, release func()) {
	held = make(chan struct{}, 100)
	released := make(chan struct{})
	current.Store(new(func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter)) {
		if !isManifest(r) {
			pass(w)
			return
		}
		answer := httptest.NewRecorder()
		pass(answer)
		held <- struct{}{}
		<-released
		w.WriteHeader(answer.Code)
	}))
	return held, sync.OnceFunc(func() {
		current.Store(nil)
		close(released)
	})
}

type running struct {
	exporter.Logs
	host *host
	stop func()
}

func settings() exporter.Settings {
	settings := exportertest.NewNopSettings(metadata.Type)
	settings.ID = component.NewID(metadata.Type)
	return settings
}

func start(t *testing.T, config *Config) running {
	return startWith(t, config, settings(), &host{})
}

func startWith(t *testing.T, config *Config, settings exporter.Settings, host *host) running {
	require.NoError(t, config.Validate())
	created := must(NewFactory().CreateLogs(t.Context(), settings, config))
	started := running{created, host, run(t, created, host)}
	// On a slow machine, the start does not wait for the store.
	eventually(t, func() bool { return started.writer().waitingSince.Load() == nil })
	return started
}

func run(t *testing.T, created component.Component, host *host) (stop func()) {
	require.NoError(t, created.Start(t.Context(), host))
	stop = sync.OnceFunc(func() { require.NoError(t, created.Shutdown(context.Background())) })
	t.Cleanup(stop)
	return stop
}

func (r running) writer() *writer { return r.Logs.(logsEntrance).exporter.writer }

// crash lets nothing more reach the store.
func (r running) crash() {
	r.writer().abort()
	r.stop()
}

func (r running) send(t *testing.T, batches ...plog.Logs) {
	for _, batch := range batches {
		require.NoError(t, r.ConsumeLogs(t.Context(), batch))
	}
}

func fromNetwork(ctx context.Context, headers map[string][]string) context.Context {
	return client.NewContext(ctx, client.Info{Addr: &net.TCPAddr{}, Metadata: client.NewMetadata(headers)})
}

// logsOf has a record for each text. One like "7:body" has the uid 7.
func logsOf(texts ...string) plog.Logs {
	data := plog.NewLogs()
	records := data.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, text := range texts {
		record := records.AppendEmpty()
		if uid, body, has := strings.Cut(text, ":"); has {
			record.Attributes().PutStr(recordUID, uid)
			text = body
		}
		record.Body().SetStr(text)
	}
	return data
}

// observedAt gives the records times that are so far apart.
func observedAt(step pcommon.Timestamp, data plog.Logs) plog.Logs {
	for index, record := range data.ResourceLogs().At(0).ScopeLogs().At(0).LogRecords().All() {
		record.SetObservedTimestamp(1_900_000_000e9 + step*pcommon.Timestamp(index+1))
	}
	return data
}

// files gives what is published, by name.
func files(t *testing.T, config *Config) map[string][]byte {
	root := config.Path
	if config.isOnS3() {
		root = t.TempDir()
		output, err := exec.Command("rclone", "copy", "test:"+config.Path[len("s3://"):], root).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	found := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "part-") {
			found[path[len(root)+1:]] = must(os.ReadFile(path))
		}
		return err
	}))
	return found
}

// bodies gives those of all published records, sorted.
func bodies(t *testing.T, config *Config) []string {
	var found []string
	for _, text := range files(t, config) {
		for line := range bytes.Lines(text) {
			for _, resource := range must(new(plog.JSONUnmarshaler).UnmarshalLogs(line)).ResourceLogs().All() {
				for _, record := range resource.ScopeLogs().At(0).LogRecords().All() {
					found = append(found, record.Body().Str())
				}
			}
		}
	}
	slices.Sort(found)
	return found
}

func deny(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	io.WriteString(w, "<Error><Code>"+code+"</Code></Error>")
}
