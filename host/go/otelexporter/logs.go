package otelexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
)

const recordUID = "log.record.uid"

type logs struct{ plog.Logs }

func (l logs) items() int               { return l.LogRecordCount() }
func (l logs) size() int                { return new(plog.ProtoMarshaler).LogsSize(l.Logs) }
func (l logs) marshal() ([]byte, error) { return new(plog.JSONMarshaler).MarshalLogs(l.Logs) }
func (l logs) resources() int           { return l.ResourceLogs().Len() }

func (l logs) resource(index int) pcommon.Resource { return l.ResourceLogs().At(index).Resource() }

func (l logs) withResources(indices []int) batch {
	copied := plog.NewLogs()
	for _, index := range indices {
		l.ResourceLogs().At(index).CopyTo(copied.ResourceLogs().AppendEmpty())
	}
	return logs{copied}
}

func (l logs) withItems(keep func() bool) batch {
	copied := plog.NewLogs()
	l.CopyTo(copied)
	copied.ResourceLogs().RemoveIf(func(resource plog.ResourceLogs) bool {
		resource.ScopeLogs().RemoveIf(func(scope plog.ScopeLogs) bool {
			scope.LogRecords().RemoveIf(func(plog.LogRecord) bool { return !keep() })
			return scope.LogRecords().Len() == 0
		})
		return resource.ScopeLogs().Len() == 0
	})
	return logs{copied}
}

// A record's key has its resource and its body too, since a uid that is used twice must not cost a record.
func (l logs) identify() identity {
	var found identity
	var text keyText
	index := 0
	for _, resource := range l.ResourceLogs().All() {
		origin := text.reset().attributes(resource.Resource().Attributes()).key()
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				found.clock.note(record.ObservedTimestamp())
				if uid, has := record.Attributes().Get(recordUID); has && uid.AsString() != "" {
					key := text.reset().bytes(origin[:]).value(uid).value(record.Body()).key()
					found.records = append(found.records, identifiedRecord{index, key})
				}
				index++
			}
		}
	}
	found.isUnique = len(found.records) == index
	return found
}
