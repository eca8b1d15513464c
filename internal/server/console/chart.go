package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
)

// A chart is a line over time, drawn in a square of 100 units.
type chart struct {
	Title, Now, Peak string
	// Points is for an SVG polyline.
	Points string
	From   time.Time
}

func (c *call) charts(trend []inspect.Sample) []chart {
	if len(trend) == 0 {
		return nil
	}
	whole := func(v float64) string { return humanize.Comma(int64(v)) }
	delay := draw(c.t("chart.delay"), trend, func(v float64) string { return c.t("unit.ms", humanize.FtoaWithDigits(v, 1)) },
		func(s inspect.Sample) float64 { return 1000 * s.PushSeconds / float64(max(s.Pushes, 1)) })
	charts := []chart{
		draw(c.t("chart.instances"), trend, whole, func(s inspect.Sample) float64 { return float64(s.Instances) }),
		draw(c.t("chart.connections"), trend, whole, func(s inspect.Sample) float64 { return float64(s.Connections) }),
		delay,
	}
	last := trend[len(trend)-1]
	charts[0].Now, charts[1].Now = whole(float64(last.Instances)), whole(float64(last.Connections))
	if !c.me.Admin { // Connections and pushes belong to no namespace.
		return charts[:1]
	}
	return charts
}

// draw scales from zero, so that a small change looks small. Now is the latest value above zero.
func draw(title string, trend []inspect.Sample, format func(float64) string, value func(inspect.Sample) float64) chart {
	drawn, peak := chart{Title: title, Now: "—", From: trend[0].Time}, 0.0
	for _, s := range trend {
		if v := value(s); v > 0 {
			peak, drawn.Now = max(peak, v), format(v)
		}
	}
	span := max(trend[len(trend)-1].Time.Sub(drawn.From), time.Second)
	var points strings.Builder
	for i, s := range trend {
		y := 98 - 88*value(s)/cmp.Or(peak, 1)
		fmt.Fprintf(&points, "%.1f,%.1f ", percent(s.Time.Sub(drawn.From), span), y)
		if i == len(trend)-1 { // A single sample is a line too.
			fmt.Fprintf(&points, "100,%.1f", y)
		}
	}
	drawn.Points, drawn.Peak = points.String(), format(peak)
	return drawn
}

func percent[N int | time.Duration](part, whole N) float64 {
	return math.Round(10_000*float64(part)/float64(max(whole, 1))) / 100
}

// A segment is a part of a bar, placed in per cent.
type segment struct {
	Label, Tone string
	Count       int
	X, Width    float64
}

// bar lays out parts by their counts, and leaves out the empty ones.
func bar(parts ...segment) []segment {
	parts = slices.DeleteFunc(parts, func(s segment) bool { return s.Count == 0 })
	total, before := 0, 0
	for _, part := range parts {
		total += part.Count
	}
	for i, part := range parts {
		parts[i].X, parts[i].Width = percent(before, total), percent(part.Count, total)
		before += part.Count
	}
	return parts
}
