package otelexporter

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

type metrics struct{ pmetric.Metrics }

func (m metrics) items() int { return m.DataPointCount() }
func (m metrics) size() int  { return new(pmetric.ProtoMarshaler).MetricsSize(m.Metrics) }
func (m metrics) marshal() ([]byte, error) {
	return new(pmetric.JSONMarshaler).MarshalMetrics(m.Metrics)
}
func (m metrics) resources() int { return m.ResourceMetrics().Len() }

func (m metrics) resource(index int) pcommon.Resource {
	return m.ResourceMetrics().At(index).Resource()
}

func (m metrics) withResources(indices []int) batch {
	copied := pmetric.NewMetrics()
	for _, index := range indices {
		m.ResourceMetrics().At(index).CopyTo(copied.ResourceMetrics().AppendEmpty())
	}
	return metrics{copied}
}

func (m metrics) withItems(keep func() bool) batch {
	copied := pmetric.NewMetrics()
	m.CopyTo(copied)
	copied.ResourceMetrics().RemoveIf(func(resource pmetric.ResourceMetrics) bool {
		resource.ScopeMetrics().RemoveIf(func(scope pmetric.ScopeMetrics) bool {
			scope.Metrics().RemoveIf(func(metric pmetric.Metric) bool { return pointsOf(metric).retain(keep) == 0 })
			return scope.Metrics().Len() == 0
		})
		return resource.ScopeMetrics().Len() == 0
	})
	return metrics{copied}
}

func (m metrics) identify() identity {
	var found identity
	for _, resource := range m.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				pointsOf(metric).noteTimes(&found.clock)
			}
		}
	}
	return found
}

// points are those of a metric of any type.
type points interface {
	// retain gives how many are left.
	retain(keep func() bool) int
	noteTimes(*clock)
}

func pointsOf(metric pmetric.Metric) points {
	switch metric.Type() {
	case pmetric.MetricTypeGauge:
		return typedPoints[pmetric.NumberDataPoint]{metric.Gauge().DataPoints()}
	case pmetric.MetricTypeSum:
		return typedPoints[pmetric.NumberDataPoint]{metric.Sum().DataPoints()}
	case pmetric.MetricTypeHistogram:
		return typedPoints[pmetric.HistogramDataPoint]{metric.Histogram().DataPoints()}
	case pmetric.MetricTypeExponentialHistogram:
		return typedPoints[pmetric.ExponentialHistogramDataPoint]{metric.ExponentialHistogram().DataPoints()}
	case pmetric.MetricTypeSummary:
		return typedPoints[pmetric.SummaryDataPoint]{metric.Summary().DataPoints()}
	default:
		return typedPoints[pmetric.NumberDataPoint]{pmetric.NewNumberDataPointSlice()}
	}
}

type typedPoints[P interface{ Timestamp() pcommon.Timestamp }] struct {
	slice interface {
		Len() int
		At(int) P
		RemoveIf(func(P) bool)
	}
}

func (t typedPoints[P]) retain(keep func() bool) int {
	t.slice.RemoveIf(func(P) bool { return !keep() })
	return t.slice.Len()
}

func (t typedPoints[P]) noteTimes(clock *clock) {
	for index := range t.slice.Len() {
		clock.note(t.slice.At(index).Timestamp())
	}
}
