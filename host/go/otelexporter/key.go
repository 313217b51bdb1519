package otelexporter

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

const keySize = 16

// key stands for a batch or a record. It is the start of a SHA-256, so that no sender can make another's.
type key [keySize]byte

// keyText is what a key is made from. Different fields never give the same text. Keys are stored, so it cannot change.
type keyText struct {
	text []byte
}

func (k *keyText) reset() *keyText {
	k.text = k.text[:0]
	return k
}

func (k *keyText) key() key {
	hash := sha256.Sum256(k.text)
	return key(hash[:keySize])
}

func (k *keyText) number(number int) *keyText {
	k.text = binary.AppendUvarint(k.text, uint64(number))
	return k
}

func (k *keyText) bytes(bytes []byte) *keyText {
	k.text = append(k.number(len(bytes)).text, bytes...)
	return k
}

func (k *keyText) string(text string) *keyText {
	k.text = append(k.number(len(text)).text, text...)
	return k
}

func (k *keyText) value(value pcommon.Value) *keyText {
	k.number(int(value.Type()))
	switch value.Type() {
	case pcommon.ValueTypeMap:
		return k.attributes(value.Map())
	case pcommon.ValueTypeSlice:
		k.number(value.Slice().Len())
		for _, each := range value.Slice().All() {
			k.value(each)
		}
		return k
	default:
		return k.string(value.AsString())
	}
}

// attributes sorts them, since a receiver that reads a line again may give them in another order.
func (k *keyText) attributes(attributes pcommon.Map) *keyText {
	type attribute struct {
		name  string
		value pcommon.Value
	}
	sorted := make([]attribute, 0, attributes.Len())
	for name, value := range attributes.All() {
		sorted = append(sorted, attribute{name, value})
	}
	slices.SortStableFunc(sorted, func(a, b attribute) int { return strings.Compare(a.name, b.name) })

	k.number(len(sorted))
	for _, each := range sorted {
		k.string(each.name).value(each.value)
	}
	return k
}

func appendKeys(to []byte, keys []key) []byte {
	for _, each := range keys {
		to = append(to, each[:]...)
	}
	return to
}

// parseKeys says whether the bytes are whole keys.
func parseKeys(bytes []byte) ([]key, bool) {
	if len(bytes)%keySize != 0 {
		return nil, false
	}
	keys := make([]key, 0, len(bytes)/keySize)
	for each := range slices.Chunk(bytes, keySize) {
		keys = append(keys, key(each))
	}
	return keys, true
}
