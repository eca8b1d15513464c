package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Difference is one field in which an answer departs from Nacos's.
type Difference struct {
	Field        string
	Nacos, Other string // The two values as JSON, or "absent".
	// Known is the rule that explains it, if there is one.
	Known *Rule
}

// A Verdict is how one answer compares with the recorded one that is nearest to it.
type Verdict struct {
	Case, Request string
	Versions      string
	Differences   []Difference
}

// Unexplained returns the differences that no rule explains.
func (v Verdict) Unexplained() []Difference {
	return slices.DeleteFunc(slices.Clone(v.Differences), func(d Difference) bool { return d.Known != nil })
}

// String describes the unexplained differences.
func (v Verdict) String() string {
	lines := []string{fmt.Sprintf("%s: %.300s", v.Case, v.Request)}
	for _, d := range v.Unexplained() {
		lines = append(lines, fmt.Sprintf("    %s: Nacos %s has %.300s, not %.300s", d.Field, v.Versions, d.Nacos, d.Other))
	}
	return strings.Join(lines, "\n")
}

// judge compares an answer with those that were recorded. The versions of Nacos
// disagree here and there, and one server must suit the clients of all. So an
// answer must hold the whole of one version's, and may add fields of another's.
func judge(step *Step, got fields, known Known) Verdict {
	verdict := nearest(step, step.mostLenient(), got, known)
	// A rule that lets Rollcall refuse as one version does must not excuse other words.
	alike := slices.DeleteFunc(slices.Clone(step.Recorded), func(r Recorded) bool { return r.fields["status"] != got["status"] })
	if d := verdict.Differences; len(alike) > 0 && len(d) == 1 && d[0].Field == "status" && d[0].Known != nil {
		verdict = nearest(step, alike, got, known)
		verdict.Differences = append(verdict.Differences, d[0])
	}
	return verdict
}

func nearest(step *Step, candidates []Recorded, got fields, known Known) Verdict {
	var best Verdict
	for i, want := range candidates {
		v := Verdict{Request: step.Line, Versions: want.Versions}
		for _, d := range differences(want.fields, got) {
			if d.Nacos == absent && step.anyHas(d.Field, d.Other) {
				continue
			}
			d.Known = known.explain(step.Line, want.fields.failed(), d)
			v.Differences = append(v.Differences, d)
		}
		if i == 0 || slices.Compare(v.distance(), best.distance()) < 0 {
			best = v
		}
	}
	return best
}

// mostLenient leaves out the refusals if some version took the request.
func (s *Step) mostLenient() []Recorded {
	taken := slices.DeleteFunc(slices.Clone(s.Recorded), func(r Recorded) bool { return r.fields.failed() })
	if len(taken) > 0 {
		return taken
	}
	return s.Recorded
}

func (s *Step) anyHas(path, value string) bool {
	return slices.ContainsFunc(s.Recorded, func(r Recorded) bool { return r.fields.get(path) == value })
}

// distance orders verdicts. A different status hides any number of fields.
func (v Verdict) distance() []int {
	weigh := func(list []Difference) int {
		if len(list) == 1 && list[0].Field == "status" {
			return 1000
		}
		return len(list)
	}
	return []int{weigh(v.Unexplained()), weigh(v.Differences)}
}

// differences leaves out what merely follows from another difference: all but
// the status if that differs, and the insides of values that differ in type or length.
func differences(want, got fields) []Difference {
	if want["status"] != got["status"] {
		return []Difference{{Field: "status", Nacos: want.summary(), Other: got.summary()}}
	}
	var list []Difference
	for _, path := range differingPaths(want, got) {
		inside := func(d Difference) bool { return strings.HasPrefix(path, strings.TrimSuffix(d.Field, ".#")+".") }
		if !slices.ContainsFunc(list, inside) {
			list = append(list, Difference{Field: path, Nacos: want.get(path), Other: got.get(path)})
		}
	}
	return list
}

// summary is the status with whatever says why.
func (f fields) summary() string {
	parts := []string{f["status"]}
	for _, path := range []string{"body", "body.code", "body.errorCode", "body.message", "body.data"} {
		if value, ok := f[path]; ok && value != "{}" {
			parts = append(parts, value)
		}
	}
	return strings.Join(parts, " ")
}

func differingPaths(a, b fields) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(path string) bool { return a.get(path) == b.get(path) })
}
