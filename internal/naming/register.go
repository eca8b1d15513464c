package naming

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// maxUsesOfAnAddress bounds the clusters that one batch puts an address in, since
// each claim on an address is weighed against all the others.
const maxUsesOfAnAddress = 100

// ErrSessionClosed means that a request was overtaken by its connection's end.
var ErrSessionClosed = fault.Define(fault.Unavailable, "session-closed")

// Instances registers instances, lists them and evicts them.
type Instances struct {
	*registry
	overrides   *Overrides
	forwardBeat peer.Method[beatRequest, beatReply]
	probes      *prometheus.CounterVec
}

func newInstances(shared *registry, overrides *Overrides) *Instances {
	r := &Instances{registry: shared, overrides: overrides}
	r.probes = metric.CounterVec(r.opts.Metrics, "rollcall_guard_probes_total", "Probes of registered ports, by answer.", "answer")
	r.forwardBeat = peer.NewMethod(r.opts.Net, "naming.beat", r.answerBeat)
	return r
}

// Register replaces the ephemeral instances that a connection has in a service.
// It fills in their defaults in place.
func (r *Instances) Register(c *Session, by ephemeral.Publisher, key catalog.ServiceKey, instances []catalog.Instance) error {
	if err := r.cleanBatch(instances); err != nil {
		return err
	}
	return r.inSession(c, func() error {
		if r.isPersistent(key) {
			return catalog.ErrServicePersistent
		}
		if limit := r.opts.Limits.PerConnection; c.lease.Services() >= limit && !r.ephemeral.Publishes(c.lease, key) {
			return fault.New(fault.TooLarge, "naming.too-many-registrations", limit)
		}
		if len(instances) > 0 && auth.Unnamed(by.App) {
			c.nameAfter(key, instances[0])
		}
		published := r.ephemeral.Published(c.lease, key)
		full := r.checkQuota(key, published, instances...)
		if full != nil && published > 0 {
			return full
		} else if full != nil {
			// After a reconnect an SDK replays its last batch, also one that was refused for a newcomer in it.
			instances = r.returning(key, instances)
		}
		r.ephemeral.Register(c.lease, by, key, instances)
		return full
	})
}

func (r *Instances) cleanBatch(instances []catalog.Instance) error {
	if err := r.opts.Limits.CheckBatch(len(instances)); err != nil {
		return err
	}
	uses := map[catalog.Addr]int{}
	for i, instance := range instances {
		clean, err := instance.Clean(r.opts.Limits.MetadataBytes)
		if err != nil {
			return err
		}
		clean.Ephemeral = true
		instances[i] = clean
		uses[instance.Addr]++
		if uses[instance.Addr] > maxUsesOfAnAddress {
			return fault.New(fault.TooLarge, "naming.address-repeated", instance.Addr, maxUsesOfAnAddress)
		}
	}
	return nil
}

// Deregister removes all that a connection has in a service, whatever the address
// is, and ends any hold on that.
func (r *Instances) Deregister(c *Session, by ephemeral.Publisher, at Pair) error {
	if at.Addr.Check() != nil {
		at.Addr = catalog.Addr{} // No instance can be held there.
	}
	return r.inSession(c, func() error {
		if _, stored := r.persistentAt(at); stored && !r.ephemeral.Publishes(c.lease, at.Service) {
			r.ignoreDeregistration(by, at)
		} else {
			r.ephemeral.Deregister(c.lease, by, at.Service, at.Addr)
		}
		return nil
	})
}

// inSession is update for an open session on a node that has the data.
func (r *Instances) inSession(c *Session, change func() error) (err error) {
	r.update(func() {
		switch {
		case c.lease == nil:
			err = ErrSessionClosed
		case !r.ready.Load():
			err = ErrWarmingUp
		default:
			err = change()
		}
	})
	return err
}
