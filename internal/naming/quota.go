package naming

import (
	"hash/maphash"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// rememberedDepartures bounds the instances that may come back to a full namespace after they have left.
const rememberedDepartures = 100_000

// departures are the latest instances that left a namespace which was half full or more.
// Every node sees each of them leave, so they may return to any. The registry's lock guards them.
type departures struct {
	seed maphash.Seed
	left *simplelru.LRU[uint64, struct{}]
}

func newDepartures() departures {
	left, _ := simplelru.NewLRU[uint64, struct{}](rememberedDepartures, nil) // It fails only for a size below one.
	return departures{maphash.MakeSeed(), left}
}

func (r *registry) noteDeparture(key catalog.ServiceKey, addr catalog.Addr) {
	used, limits := r.catalog.Use(key.Namespace), r.opts.Quotas.Limits(key.Namespace)
	if 2*(used.Instances+1) >= limits.Instances || 2*used.Services >= limits.Services {
		r.departures.left.Add(maphash.Comparable(r.departures.seed, Pair{key, addr}), struct{}{})
	}
}

// returns reports whether an instance is listed or has been, and so is never refused.
// A node that has lost its instances cannot tell, and takes all for a while.
func (r *registry) returns(at Pair) bool {
	return r.catalog.Has(at.Service, at.Addr) || r.now.Ran < r.refill.admitsUntil ||
		r.departures.left.Contains(maphash.Comparable(r.departures.seed, at))
}

// checkQuota refuses instances for which their namespace has no room. They take the place of so many others.
// It runs under the lock.
func (r *registry) checkQuota(key catalog.ServiceKey, replaced int, instances ...catalog.Instance) error {
	used, more := r.catalog.Use(key.Namespace), quota.Amounts{Services: 1, Instances: int64(len(instances))}
	if _, full := r.opts.Quotas.Limits(key.Namespace).Exceeded(used, more); !full {
		return nil
	}
	all, newcomers := map[catalog.Addr]bool{}, map[catalog.Addr]bool{}
	for _, instance := range instances {
		all[instance.Addr] = true
		if !r.returns(Pair{key, instance.Addr}) {
			newcomers[instance.Addr] = true
		}
	}
	more.Instances = int64(min(len(newcomers), len(all)-replaced))
	if _, exists := r.catalog.Summary(key); exists || len(newcomers) < len(all) || len(all) == 0 {
		more.Services = 0
	}
	return r.opts.Quotas.Check(key.Namespace, used, more)
}

// returning is the part of a batch that a quota must not keep out.
func (r *registry) returning(key catalog.ServiceKey, instances []catalog.Instance) []catalog.Instance {
	return slices.DeleteFunc(slices.Clone(instances), func(i catalog.Instance) bool { return !r.returns(Pair{key, i.Addr}) })
}

// checkServiceQuota refuses a new service without instances for which its namespace has no room.
func (r *registry) checkServiceQuota(key catalog.ServiceKey) error {
	used := read(r, func() quota.Amounts { return r.catalog.Use(key.Namespace) })
	return r.opts.Quotas.Check(key.Namespace, used, quota.Amounts{Services: 1})
}

// Use returns the services and instances of each namespace.
func (s *Service) Use() quota.Tally { return read(s.registry, s.registry.catalog.Uses) }
