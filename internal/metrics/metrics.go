// Package metrics serves a process's metrics in Prometheus's format. Gauges are
// worked out from a snapshot at each scrape, so they cost the data path nothing.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Failures are counted where they happen, because a task that fails reports no progress.
var (
	TaskErrors = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "lifeboat_task_errors_total", Help: "Errors that ended a run of a task in this process, retried or not.",
	}, []string{"connector"})
	FailedWrites = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "lifeboat_sink_failed_transactions_total", Help: "Transactions on DR that failed in this process, retried or not.",
	}, []string{"stream"})
)

// Metric is a family of samples that are read from a snapshot.
type Metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// Gauge declares a value that can fall.
func Gauge(name, help string, labels ...string) Metric {
	return Metric{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue}
}

// Counter declares a value that only rises, until its owner starts again.
func Counter(name, help string, labels ...string) Metric {
	return Metric{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue}
}

// Scrape takes the samples of one scrape.
type Scrape struct{ out chan<- prometheus.Metric }

// Add gives one sample.
func (s Scrape) Add(m Metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	s.out <- sample
}

// Bit is 1 for true and 0 for false.
func Bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

type collector func(Scrape)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(Scrape{out}) }

var buildInfo = Gauge("lifeboat_build_info", "Always 1. The label is the process's version.", "version")

// Handler serves what collect gives, beside the metrics that every process has.
func Handler(version string, collect func(Scrape)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), TaskErrors, FailedWrites,
		collector(func(s Scrape) { s.Add(buildInfo, 1, version) }), collector(collect),
	)
	// One bad sample must not blind the operator to all the others.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
