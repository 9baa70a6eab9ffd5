package status

import (
	"strconv"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/metrics"
)

func streamGauge(name, help string, labels ...string) metrics.Metric {
	return metrics.Gauge("lifeboat_"+name, help, append([]string{"stream", "standby"}, labels...)...)
}

var (
	stateMetric   = streamGauge("stream_state", "Always 1. The labels are the state that status shows, and the hop at fault.", "state", "cause")
	healthyMetric = streamGauge("healthy", "1 when DR is protected and within target.")
	rpoMetric     = streamGauge("rpo_seconds", "The age of the oldest write on PROD that may not be on DR: the end-to-end lag.")
	targetMetric  = streamGauge("rpo_target_seconds", "The RPO to stay within.")
	skewMetric    = streamGauge("clock_skew_seconds", "How far this site's clock is ahead of PROD's.")

	hopUpMetric   = streamGauge("hop_up", "1 while a hop flows, and 0 while it is at fault.", "hop")
	hopLagMetric  = streamGauge("hop_lag_seconds", "A hop's share of the RPO.", "hop")
	hopRateMetric = streamGauge("hop_records_per_second", "Records that pass a hop. The source's is the producer rate.", "hop")
	leftMetric    = streamGauge("replay_seconds_left", "How long a hop could stand still before what it needs next is dropped.", "hop")
	behindMetric  = streamGauge("consumer_lag_offsets", "Offsets that the mirror or the sink has yet to read.", "hop")
	offsetMetric  = streamGauge("consumer_offset", "The next offset that the mirror or the sink reads.", "hop", "partition")

	retentionMetric      = streamGauge("topic_retention_seconds", "The topic's retention.ms, if it has one.", "cluster")
	retentionBytesMetric = streamGauge("topic_retention_bytes", "The topic's retention.bytes, if it has one.", "cluster")
	sizeMetric           = streamGauge("topic_size_bytes", "The topic's size on one replica.", "cluster")
	inflowMetric         = streamGauge("topic_inflow_bytes_per_second", "How fast the topic grows on one replica.", "cluster")

	oplogMetric   = streamGauge("oplog_window_seconds", "How long an entry stays in PROD's oplog.")
	replicaMetric = streamGauge("replica_lag_seconds", "How far a majority of PROD's members are behind its primary.")

	copyDoneMetric  = streamGauge("copy_done_bytes", "Bytes done by the copy or repair under way, or 0.")
	copyTotalMetric = streamGauge("copy_total_bytes", "Its estimated size, or 0.")

	verifiedMetric    = streamGauge("verification_timestamp_seconds", "When the last verification ended, or 0 if there was none.")
	differencesMetric = streamGauge("verification_differences", "Differences that it found.")

	writesMetric = metrics.Counter("lifeboat_sink_writes_total", "Changes to documents that the sink has committed on DR.", "stream", "standby")

	connectorMetric = metrics.Gauge("lifeboat_connector_state", "Always 1. The label is the connector's state.", "connector", "role", "state")
	taskMetric      = metrics.Gauge("lifeboat_task_state", "Always 1. The label is the task's state, or STALLED for one that runs with an error.",
		"connector", "role", "task", "state")
)

// Collect gives the metrics of a site's connectors.
func Collect(scrape metrics.Scrape, connectors []control.Connector) {
	for _, c := range connectors {
		scrape.Add(connectorMetric, 1, c.Name, string(c.Class.Role), string(c.State))
		for _, task := range c.Tasks {
			scrape.Add(taskMetric, 1, c.Name, string(c.Class.Role), strconv.Itoa(task.ID), task.State.Shown(task.Trace))
		}
	}
}

// Collect gives the report's metrics. What is unknown is left out.
func (r *Report) Collect(scrape metrics.Scrape) {
	for i := range r.Streams {
		s := &r.Streams[i]
		add := func(m metrics.Metric, value float64, labels ...string) {
			scrape.Add(m, value, append([]string{s.Topic, s.Standby}, labels...)...)
		}
		if add(stateMetric, 1, string(s.State), string(s.Cause)); s.State == Promoted {
			continue // Its lag would only grow, and call someone.
		}
		s.collectProd(add)
		for _, hop := range s.Hops {
			hop.collect(add)
		}
		s.Hops[atKafkaProd].Topic.collect(add, "prod")
		if s.Standby != "" {
			s.Hops[atSink].Topic.collect(add, "dr")
			s.collectStandby(add)
		}
	}
}

type adder func(m metrics.Metric, value float64, labels ...string)

func (s *Stream) collectProd(add adder) {
	var done, total int64
	if s.Copy != nil {
		done, total = s.Copy.Bytes, s.Copy.TotalBytes
	}
	add(copyDoneMetric, float64(done))
	add(copyTotalMetric, float64(total))
	if s.Prod == nil {
		return
	}
	add(replicaMetric, float64(s.Prod.ReplicaLag))
	if s.Prod.OplogWindow > 0 {
		add(oplogMetric, float64(s.Prod.OplogWindow))
	}
}

func (s *Stream) collectStandby(add adder) {
	add(healthyMetric, metrics.Bit(s.Healthy))
	add(targetMetric, float64(s.Target))
	add(writesMetric, float64(s.Writes))
	if s.RPO != nil {
		add(rpoMetric, float64(*s.RPO))
	}
	if s.Skew != nil {
		add(skewMetric, float64(*s.Skew))
	}
	var finished, differences int64
	if v := s.Verification; v != nil {
		finished, differences = v.Finished.Unix(), v.Differences
	}
	add(verifiedMetric, float64(finished))
	add(differencesMetric, float64(differences))
}

func (h *Hop) collect(add adder) {
	name := string(h.Name)
	if h.State != Unknown {
		add(hopUpMetric, metrics.Bit(h.State == Flowing), name)
	}
	add(hopLagMetric, float64(h.Lag), name)
	add(hopRateMetric, h.Rate, name)
	if h.Countdown != nil {
		add(leftMetric, float64(h.Countdown.Left), name)
	}
	if h.Position == nil || len(h.Position.Offsets) == 0 || h.Name != Mirror && h.Name != Sink {
		return
	}
	add(behindMetric, float64(h.Position.Behind), name)
	for partition, offset := range h.Position.Offsets {
		if offset >= 0 {
			add(offsetMetric, float64(offset), name, strconv.Itoa(partition))
		}
	}
}

func (t *Topic) collect(add adder, cluster string) {
	if t == nil {
		return
	}
	add(sizeMetric, float64(t.Bytes), cluster)
	add(inflowMetric, float64(t.Inflow), cluster)
	if t.Retention >= 0 {
		add(retentionMetric, float64(t.Retention), cluster)
	}
	if t.RetentionBytes >= 0 {
		add(retentionBytesMetric, float64(t.RetentionBytes), cluster)
	}
}
