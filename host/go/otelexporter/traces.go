package otelexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

type traces struct{ ptrace.Traces }

func (t traces) items() int               { return t.SpanCount() }
func (t traces) size() int                { return new(ptrace.ProtoMarshaler).TracesSize(t.Traces) }
func (t traces) marshal() ([]byte, error) { return new(ptrace.JSONMarshaler).MarshalTraces(t.Traces) }
func (t traces) resources() int           { return t.ResourceSpans().Len() }

func (t traces) resource(index int) pcommon.Resource { return t.ResourceSpans().At(index).Resource() }

func (t traces) withResources(indices []int) batch {
	copied := ptrace.NewTraces()
	for _, index := range indices {
		t.ResourceSpans().At(index).CopyTo(copied.ResourceSpans().AppendEmpty())
	}
	return traces{copied}
}

func (t traces) withItems(keep func() bool) batch {
	copied := ptrace.NewTraces()
	t.CopyTo(copied)
	copied.ResourceSpans().RemoveIf(func(resource ptrace.ResourceSpans) bool {
		resource.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			scope.Spans().RemoveIf(func(ptrace.Span) bool { return !keep() })
			return scope.Spans().Len() == 0
		})
		return resource.ScopeSpans().Len() == 0
	})
	return traces{copied}
}

func (t traces) identify() identity {
	for _, resource := range t.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if span.TraceID().IsEmpty() || span.SpanID().IsEmpty() {
					return identity{}
				}
			}
		}
	}
	return identity{isUnique: true}
}
