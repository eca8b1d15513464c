package naming

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const storedSwitches durable.Bucket[Switches] = "naming-switches"

// switchesKey is the one key of that bucket.
const switchesKey = "cluster"

// Switches are the settings of the registry that an operator changes while it
// runs. They are the same on every node.
type Switches struct {
	// BeatInterval is asked of instances that set none of their own.
	BeatInterval time.Duration `json:"beatInterval"`
	// LightBeats invites clients to beat without describing their instance.
	LightBeats bool `json:"lightBeats"`
	// CacheTime is how long a client that polls is told it may keep a list.
	CacheTime time.Duration `json:"cacheTime"`
	// CachedUntil is when the last list runs out that had a longer CacheTime.
	CachedUntil time.Time `json:"cachedUntil,omitzero"`
	// Checks is off to leave the health of instances as it is.
	Checks bool `json:"checks"`
	// CheckTimes is how many results in a row change an instance's health.
	CheckTimes int `json:"checkTimes"`
	// Pushes is off to keep changed lists from subscribers until it is on again.
	Pushes bool `json:"pushes"`
	// Ephemeral is the kind of an instance whose request does not say.
	Ephemeral bool `json:"ephemeral"`
	// The paces are zero until they are set. See Pace.
	TCPPace   Pace `json:"tcpPace,omitzero"`
	HTTPPace  Pace `json:"httpPace,omitzero"`
	MySQLPace Pace `json:"mysqlPace,omitzero"`
}

// LongestPause is the most that a Pace may leave between two checks.
const LongestPause = time.Minute

// A Pace bounds the pause between two health checks, in milliseconds. The pause
// drifts down to the shortest while checks pass, and up to the longest while
// they do not.
type Pace struct {
	Shortest int `json:"min"`
	Longest  int `json:"max"`
	// Inertia is the share of the last pause in the next.
	Inertia float64 `json:"factor"`
}

// Pace returns the pace of a type of check. The defaults are Nacos's.
func (w Switches) Pace(check catalog.CheckType) Pace {
	switch check {
	case catalog.CheckHTTP:
		return cmp.Or(w.HTTPPace, Pace{500, 5000, 0.85})
	case catalog.CheckMySQL:
		return cmp.Or(w.MySQLPace, Pace{2000, 3000, 0.65})
	default:
		return cmp.Or(w.TCPPace, Pace{1000, 5000, 0.75})
	}
}

func defaultSwitches() Switches {
	return Switches{
		BeatInterval: catalog.Instance{}.Timing().Interval, LightBeats: true, CacheTime: 10 * time.Second,
		Checks: true, CheckTimes: 3, Pushes: true, Ephemeral: true,
	}
}

// A Switch names one of the Switches.
type Switch string

// The switches. The log has these words, so they cannot change. Times are set in milliseconds.
const (
	SwitchBeatInterval Switch = "the beat interval in ms"
	SwitchLightBeats   Switch = "light beats"
	SwitchCacheTime    Switch = "the cache time in ms"
	SwitchChecks       Switch = "health checks"
	SwitchCheckTimes   Switch = "the number of checks in a row"
	SwitchPushes       Switch = "pushes"
	SwitchEphemeral    Switch = "ephemeral by default"
	SwitchTCPPace      Switch = "the pace of TCP checks"
	SwitchHTTPPace     Switch = "the pace of HTTP checks"
	SwitchMySQLPace    Switch = "the pace of MySQL checks"
)

// A SwitchChange sets one switch to a number, to true or false, or to a Pace in JSON.
type SwitchChange struct {
	Switch Switch `json:"switch"`
	Value  string `json:"value"`
}

var switchCodes = map[Switch]string{
	SwitchBeatInterval: "switch.beat-interval", SwitchLightBeats: "switch.light-beats", SwitchCacheTime: "switch.cache-time",
	SwitchChecks: "switch.checks", SwitchCheckTimes: "switch.check-times", SwitchPushes: "switch.pushes", SwitchEphemeral: "switch.ephemeral",
	SwitchTCPPace: "switch.tcp-pace", SwitchHTTPPace: "switch.http-pace", SwitchMySQLPace: "switch.mysql-pace",
}

// Worded implements message.Source.
func (w Switch) Worded() message.Message {
	return message.Message{Text: string(w), Code: switchCodes[w]}
}

// Event is the change's record.
func (c SwitchChange) Event() timeline.Event {
	return timeline.Event{Kind: timeline.SwitchChanged, Detail: message.NewDetail("switch.changed", c.Switch, clip.Start(c.Value, 64))}
}

func (c SwitchChange) flag() (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(c.Value))
	if err != nil {
		return false, fault.New(fault.Invalid, "switch.not-flag", c.Switch, c.Value)
	}
	return on, nil
}

func (c SwitchChange) number(least, most int) (int, error) {
	n, err := strconv.Atoi(c.Value)
	if err != nil || n < least || n > most {
		return 0, fault.New(fault.Invalid, "switch.not-in-range", c.Switch, least, most, c.Value)
	}
	return n, nil
}

func (c SwitchChange) millis(least, most time.Duration) (time.Duration, error) {
	n, err := c.number(int(least.Milliseconds()), int(most.Milliseconds()))
	return time.Duration(n) * time.Millisecond, err
}

// pace takes the fields that the value leaves out from the check's default.
func (c SwitchChange) pace(check catalog.CheckType) (Pace, error) {
	p := Switches{}.Pace(check)
	err := json.Unmarshal([]byte(c.Value), &p)
	if err != nil || p.Shortest < 500 || p.Longest < p.Shortest || p.Longest > int(LongestPause.Milliseconds()) || p.Inertia < 0 || p.Inertia > 1 {
		return p, fault.New(fault.Invalid, "switch.not-pace", c.Switch, LongestPause.Milliseconds(), c.Value)
	}
	return p, nil
}

func (w Switches) with(c SwitchChange) (_ Switches, err error) {
	switch c.Switch {
	case SwitchBeatInterval: // With a longer one, every instance would turn unhealthy between its beats.
		w.BeatInterval, err = c.millis(100*time.Millisecond, catalog.Instance{}.Timing().Unhealthy-time.Second)
	case SwitchLightBeats:
		w.LightBeats, err = c.flag()
	case SwitchCacheTime:
		w.CacheTime, err = c.millis(defaultSwitches().CacheTime, time.Hour)
	case SwitchChecks:
		w.Checks, err = c.flag()
	case SwitchCheckTimes:
		w.CheckTimes, err = c.number(1, 1000)
	case SwitchPushes:
		w.Pushes, err = c.flag()
	case SwitchEphemeral:
		w.Ephemeral, err = c.flag()
	case SwitchTCPPace:
		w.TCPPace, err = c.pace(catalog.CheckTCP)
	case SwitchHTTPPace:
		w.HTTPPace, err = c.pace(catalog.CheckHTTP)
	case SwitchMySQLPace:
		w.MySQLPace, err = c.pace(catalog.CheckMySQL)
	default:
		err = fault.New(fault.Invalid, "switch.unknown", c.Switch)
	}
	return w, err
}

// Switches returns the switches as this node has them. It takes no lock.
func (s *Settings) Switches() Switches { return *s.switches.Load() }

// SetSwitch changes a switch for the whole cluster, and reports whether it had
// another value.
func (s *Settings) SetSwitch(ctx context.Context, change SwitchChange) (changed bool, err error) {
	if _, err := s.Switches().with(change); err != nil {
		return false, err
	}
	return s.stored.setSwitch(ctx, change)
}

// TrySwitch changes a switch on this node alone, until the node restarts or a
// switch is set for the cluster, and reports whether it had another value.
func (s *Settings) TrySwitch(change SwitchChange) (changed bool, err error) {
	if change.Switch == SwitchCacheTime {
		return false, fault.New(fault.Invalid, "switch.cluster-wide")
	}
	s.update(func() {
		var after Switches
		after, err = s.Switches().with(change)
		changed = err == nil && after != s.Switches()
		if changed {
			s.setSwitches(after)
		}
	})
	s.subscribers.resumeDenied()
	return changed, err
}

func readSwitches(r durable.Reader) (Switches, error) {
	switches, found, err := storedSwitches.Get(r, switchesKey)
	if !found {
		switches = defaultSwitches()
	}
	return switches, err
}

func (s *Settings) applySetSwitch(tx durable.Tx, change SwitchChange) (changed bool, err error) {
	before, err := readSwitches(tx)
	if err != nil {
		return false, err
	}
	after, err := before.with(change)
	if err != nil {
		return false, err
	}
	if until := tx.Time().UTC().Add(before.CacheTime); after.CacheTime < before.CacheTime && until.After(after.CachedUntil) {
		after.CachedUntil = until
	}
	s.onCommit(tx, func() { s.setSwitches(after) })
	tx.AfterCommit(s.subscribers.resumeDenied)
	if after == before {
		return false, nil
	}
	tx.Record(change.Event())
	return true, storedSwitches.Put(tx, switchesKey, after)
}

func (s *Settings) setSwitches(switches Switches) {
	s.switches.Store(&switches)
	s.ephemeral.SetBeats(switches.BeatInterval, switches.Checks)
}
