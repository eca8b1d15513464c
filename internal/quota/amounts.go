package quota

import (
	"cmp"
	"math"

	"github.com/dustin/go-humanize"
)

// Resource is something of which a namespace may hold only so much.
type Resource string

// The resources.
const (
	Configs   Resource = "configs"
	Bytes     Resource = "bytes"
	Services  Resource = "services"
	Instances Resource = "instances"
)

// VersionBytes is what a version of a config counts beside its content: about the size of its record.
const VersionBytes = 512

// Resources lists them in the order in which they are shown.
func Resources() []Resource { return []Resource{Configs, Bytes, Services, Instances} }

// Format writes an amount for people.
func (r Resource) Format(amount int64) string {
	if r == Bytes {
		return humanize.IBytes(uint64(amount))
	}
	return humanize.Comma(amount)
}

// Amounts has a number for each resource: a use, a growth or a limit.
type Amounts struct {
	Configs   int64 `json:"configs" required:"false"`
	Bytes     int64 `json:"bytes" required:"false" doc:"Every version of every config that is kept, also gray, past and deleted ones: its content and 512 bytes."`
	Services  int64 `json:"services" required:"false"`
	Instances int64 `json:"instances" required:"false" doc:"Addresses, summed over the services."`
}

// Of returns the amount of one resource.
func (a Amounts) Of(r Resource) int64 {
	switch r {
	case Configs:
		return a.Configs
	case Bytes:
		return a.Bytes
	case Services:
		return a.Services
	default:
		return a.Instances
	}
}

// Plus returns the sum.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{a.Configs + b.Configs, a.Bytes + b.Bytes, a.Services + b.Services, a.Instances + b.Instances}
}

// Minus returns the difference.
func (a Amounts) Minus(b Amounts) Amounts {
	return a.Plus(Amounts{-b.Configs, -b.Bytes, -b.Services, -b.Instances})
}

// Exceeded returns a resource that grows by more, and then passes these limits.
func (a Amounts) Exceeded(used, more Amounts) (Resource, bool) {
	for _, r := range Resources() {
		if more.Of(r) > 0 && used.Of(r)+more.Of(r) > a.Of(r) {
			return r, true
		}
	}
	return "", false
}

// minReserve is what one write may hold by default.
const minReserve = 32 << 20

// WithReserve returns the limits for an operator who changes configs that are there.
// No application can use the difference, so one that has filled the quota does not keep a fix out.
func (a Amounts) WithReserve() Amounts {
	a.Bytes += min(max(a.Bytes/10, minReserve), math.MaxInt64-a.Bytes)
	return a
}

func (a Amounts) or(b Amounts) Amounts {
	return Amounts{cmp.Or(a.Configs, b.Configs), cmp.Or(a.Bytes, b.Bytes), cmp.Or(a.Services, b.Services), cmp.Or(a.Instances, b.Instances)}
}

// A Tally has amounts by namespace, and no entry for one that has nothing.
type Tally map[string]Amounts

// Add adds to a namespace's amounts.
func (t Tally) Add(namespace string, a Amounts) {
	if sum := t[namespace].Plus(a); sum == (Amounts{}) {
		delete(t, namespace)
	} else {
		t[namespace] = sum
	}
}
