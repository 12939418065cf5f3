package server

import (
	"net/http"
	"time"

	"github.com/mullion/mullion/internal/plan"
	"github.com/mullion/mullion/internal/runtime/metrics"
)

// A Status is what /status gives the page. It needs no token, and so holds
// nothing of a record, and no expression of the file.
type Status struct {
	Pipeline string    `json:"pipeline"`
	Instance string    `json:"instance"`
	Time     time.Time `json:"time"`
	// Trouble says why the instance is not working. It is empty if it is.
	Trouble string `json:"trouble"`
	// Queries is set if /state is on.
	Queries bool `json:"queries"`
	// Waits say why windows have not closed.
	Waits      []Wait         `json:"waits"`
	Sources    []string       `json:"sources"`
	Stages     []Stage        `json:"stages"`
	DeadLetter string         `json:"dead_letter_topic"`
	Late       string         `json:"late_topic"`
	Totals     metrics.Totals `json:"totals"`
	Partitions []Partition    `json:"partitions"`
}

// A Stage is a run of steps behind a shuffle's topic, or behind the sources.
type Stage struct {
	Shuffle string `json:"shuffle"`
	Steps   []Step `json:"steps"`
}

// A Step is a node of the page's graph.
type Step struct {
	ID      string   `json:"id"`
	Caption string   `json:"caption"`
	Sinks   []string `json:"sinks"`
	// RejectsLate is set if rows can come too late for it.
	RejectsLate bool `json:"rejects_late"`
	// Key is nil unless /state takes the step.
	Key []string `json:"key"`
}

type statusHandler struct {
	Instance
	outline  []plan.Outline
	stages   []Stage
	surveyor *surveyor
}

func newStatusHandler(in Instance) *statusHandler {
	h := &statusHandler{Instance: in, outline: in.Plan.Outline(), surveyor: &surveyor{Instance: in}}
	for _, stage := range in.Plan.Stages {
		shown := Stage{Steps: []Step{}}
		if stage.Shuffle != nil {
			shown.Shuffle = stage.Shuffle.Topic
		}
		h.stages = append(h.stages, shown)
	}
	for _, step := range h.outline {
		shown := Step{ID: step.ID, Caption: step.Caption, Sinks: []string{}, RejectsLate: step.Closing == plan.ByWatermark}
		for _, sink := range step.Sinks {
			shown.Sinks = append(shown.Sinks, sink.Topic)
		}
		if step.Inspect != nil {
			shown.Key = step.Key.Names()
		}
		h.stages[step.Stage].Steps = append(h.stages[step.Stage].Steps, shown)
	}
	return h
}

func (h *statusHandler) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	p := h.Plan
	partitions, surveyed := h.surveyor.partitions()
	status := &Status{
		Pipeline: p.Config.Name, Instance: h.ID(), Time: time.Now().UTC(), Queries: p.Config.HTTP.Token.IsSet() || p.Config.HTTP.TokenFile != "",
		Waits:   explainWaits(h.outline, &p.Config.Source.Time, partitions, surveyed),
		Sources: p.Source.Topics, Stages: h.stages, DeadLetter: p.DeadLetterTopic, Late: p.LateTopic,
		Totals: h.Metrics.Totals(), Partitions: partitions,
	}
	if err := h.Ready(); err != nil {
		status.Trouble = err.Error()
	} else if !surveyed {
		status.Trouble = "Kafka does not answer"
	}
	writeJSON(w, http.StatusOK, status)
}
