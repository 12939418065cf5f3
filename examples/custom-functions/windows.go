package main

import (
	"errors"
	"time"

	"github.com/mullion/mullion/record"
	"github.com/mullion/mullion/windowing"
)

// openingHours is an assigner: one window a day, between two hours in UTC.
type openingHours struct{ From, To int }

func newOpeningHours(setup windowing.Setup) (windowing.Assigner, error) {
	var hours openingHours
	if err := setup.Params.Decode(&hours); err != nil {
		return nil, err
	}
	if hours.From < 0 || hours.From >= hours.To || hours.To > 24 {
		return nil, errors.New("params.from and params.to must be increasing hours from 0 to 24")
	}
	return hours, nil
}

func (h openingHours) AssignWindows(dst []windowing.Window, e windowing.Element) ([]windowing.Window, error) {
	at := time.UnixMilli(e.Time).UTC()
	if at.Hour() < h.From || at.Hour() >= h.To {
		return dst, nil
	}
	today := func(hour int) int64 {
		return time.Date(at.Year(), at.Month(), at.Day(), hour, 0, 0, 0, time.UTC).UnixMilli()
	}
	return append(dst, windowing.Window{Start: today(h.From), End: today(h.To)}), nil
}

// flagged is a trigger that fires at each row in which a field is true.
type flagged struct{ field int }

func newFlagged(setup windowing.Setup) (windowing.Trigger, error) {
	field, err := fieldParam(setup, record.KindBool)
	return flagged{field}, err
}

func (f flagged) OnElement(_ *windowing.TriggerContext, e windowing.Element) (windowing.TriggerResult, error) {
	if e.Row[f.field].Bool() {
		return windowing.Fire, nil
	}
	return windowing.Continue, nil
}

func (flagged) OnTimer(*windowing.TriggerContext, windowing.Timer) (windowing.TriggerResult, error) {
	return windowing.Continue, nil
}

// latestBy is an evictor that keeps the last row for each value of a field. It holds those values in memory.
type latestBy struct{ field int }

func newLatestBy(setup windowing.Setup) (windowing.Evictor, error) {
	field, err := fieldParam(setup, record.KindString)
	return latestBy{field}, err
}

func (l latestBy) Evict(_ windowing.Window, rows windowing.Elements) error {
	latest := map[string]uint64{}
	for e := range rows.All() {
		latest[e.Row[l.field].Text()] = e.Arrival
	}
	for e := range rows.All() {
		if latest[e.Row[l.field].Text()] != e.Arrival {
			rows.Remove()
		}
	}
	return nil
}
