package onceward

// #include "bridge.h"
import "C"

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"
)

// badText is the panic with which an argument ends its call before that reaches the library.
type badText string

func refuseBadText(err *error) {
	switch panicked := recover().(type) {
	case nil:
	case badText:
		*err = invalid(string(panicked), nil)
	default:
		panic(panicked)
	}
}

// text lends a string to the library, which would cut it at a NUL. It may be used only inside a call.
func text(s string) *C.char {
	if strings.ContainsRune(s, 0) {
		panic(badText("a name or a location has a NUL byte"))
	}
	return (*C.char)(unsafe.Pointer(unsafe.StringData(s + "\x00")))
}

func textOrNull(s string) *C.char {
	if s == "" {
		return nil
	}
	return text(s)
}

// settings are the options of a call, by the library's names.
type settings map[string]any

// set leaves out a zero value, so that the library's default holds.
func set[T comparable](to settings, name string, value T) {
	var zero T
	if value == zero {
		return
	}
	to[name] = value
	if duration, isDuration := any(value).(time.Duration); isDuration {
		to[name] = duration.Seconds()
	}
}

func (s settings) text() *C.char {
	for name, value := range s {
		// JSON would change it in silence.
		if text, isText := value.(string); isText && !utf8.ValidString(text) {
			panic(badText(fmt.Sprintf("the option %q is not UTF-8", name)))
		}
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		panic(badText(err.Error()))
	}
	return text(string(encoded))
}

func data(bytes []byte) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(bytes))
}

func size[T any](values []T) C.size_t {
	return C.size_t(len(values))
}

// lent is memory of the library's, for as long as a callback runs.
func lent(start unsafe.Pointer, size C.size_t) []byte {
	return unsafe.Slice((*byte)(start), size)
}

// take copies what the library has given, and frees it. It is nil if there was nothing.
func take(given *C.onceward_bytes) []byte {
	if given.data == nil {
		return nil
	}
	defer C.onceward_bytes_free(given)
	return append([]byte{}, lent(unsafe.Pointer(given.data), given.size)...)
}

// result is where the library puts bytes or a report.
type result = *C.onceward_bytes

// decode reads the report of a call that returned err.
func decode[T any](given result, err error) (T, error) {
	var report T
	if err == nil {
		err = json.Unmarshal(take(given), &report)
	}
	return report, err
}
