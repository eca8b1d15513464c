// Package metric makes and registers the plain kinds of Prometheus metric. A nil Registerer registers none.
package metric

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Counter returns a counter without labels.
func Counter(r prometheus.Registerer, name, help string) prometheus.Counter {
	return promauto.With(r).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

// CounterVec returns a counter with labels.
func CounterVec(r prometheus.Registerer, name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// Gauge returns a gauge without labels.
func Gauge(r prometheus.Registerer, name, help string) prometheus.Gauge {
	return promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
}

// GaugeFunc registers a gauge that is read at each scrape.
func GaugeFunc[N ~int | ~int64 | ~uint64 | ~float64](r prometheus.Registerer, name, help string, value func() N) {
	promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
}

// Flag registers a gauge that is 1 or 0.
func Flag(r prometheus.Registerer, name, help string, set func() bool) {
	GaugeFunc(r, name, help, func() int {
		if set() {
			return 1
		}
		return 0
	})
}
