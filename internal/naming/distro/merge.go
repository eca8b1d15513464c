package distro

import "cmp"

// The observer hears of an update first, in as many slices as that takes. Only then
// does the copy change, at once, so that it can be passed on at any moment.

// ChangeWork is about what a change costs the observer, in items to spend.
const ChangeWork = 16

// A difference is a row that an update adds, replaces or removes.
type difference[V any] struct {
	key        string
	old, value *V
}

func (r *Replica[V]) merge(t *table[V], u Update[V]) {
	switch {
	case u.From == 0 && (u.Seq > t.seq || u.Seq == t.seq && t.broken):
		r.replace(u.Origin, t, u)
	case u.From <= t.seq && t.seq < u.Seq:
		r.advance(t, u)
	}
	if t.seq == u.Seq {
		t.broken = t.digest != u.Digest
	}
}

// advance applies the rows that changed.
func (r *Replica[V]) advance(t *table[V], u Update[V]) {
	var news differences[V]
	for _, record := range u.Records {
		news.add(r.observer, difference[V]{record.Key, t.records[record.Key].value, record.Value})
	}
	news.report(r.observer, u.Origin)
	for _, record := range u.Records {
		t.write(u.Seq, record)
	}
	t.seq = u.Seq
}

// replace makes the copy equal to a whole table, so that absence replicates too.
func (r *Replica[V]) replace(origin Origin, t *table[V], u Update[V]) {
	var news differences[V]
	records, digest := map[string]row[V]{}, uint64(0)
	for _, record := range u.Records {
		current := t.records[record.Key]
		if current.seq != record.Seq {
			news.add(r.observer, difference[V]{record.Key, current.value, record.Value})
			current = row[V]{record.Seq, record.Value}
		}
		if current.value != nil {
			records[record.Key], digest = current, digest^hashRow(record.Key, record.Seq)
		}
		r.observer.Spend(1)
	}
	for key, old := range t.records {
		if _, current := records[key]; !current {
			news.add(r.observer, difference[V]{key: key, old: old.value})
		}
		r.observer.Spend(1)
	}
	news.report(r.observer, origin)
	t.records, t.digest, t.seq, t.floor, t.log = records, digest, u.Seq, u.Seq, nil
}

// differences are kept by the observer's groups, in the order in which they came.
type differences[V any] struct {
	groups [][]difference[V]
	index  map[any]int
}

func (d *differences[V]) add(observer Observer[V], diff difference[V]) {
	either := cmp.Or(diff.value, diff.old)
	if either == nil {
		return
	}
	if d.index == nil {
		d.index = map[any]int{}
	}
	group := observer.Group(either)
	at, known := d.index[group]
	if !known {
		at = len(d.groups)
		d.index[group], d.groups = at, append(d.groups, nil)
	}
	d.groups[at] = append(d.groups[at], diff)
	observer.Spend(1)
}

func (d *differences[V]) report(observer Observer[V], origin Origin) {
	for _, group := range d.groups {
		for _, diff := range group {
			observer.Changed(origin, diff.key, diff.old, diff.value)
		}
		observer.Spend(ChangeWork * len(group))
	}
}
