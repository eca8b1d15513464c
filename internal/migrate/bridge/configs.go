package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// recent is how many changes of a config are looked at for evidence.
const recent = 100

// A follower makes the configs of one server follow those of the other.
type follower struct {
	Options
	source, target *nacosclient.Client
	state          *state
	// agreed is the md5 that the target had when both servers were last equal, by key.
	agreed map[string]string
	// stuck are the differences that the last look could not settle.
	stuck map[config.Key]difference
}

// A difference is a config's entries on the source and the target. An
// entry without an md5 stands for a missing config.
type difference struct {
	source, target nacosclient.Entry
	problem        string
	again          time.Time
}

func newFollower(o Options, s *state) *follower {
	f := &follower{Options: o, source: o.Old, target: o.New, state: s}
	f.agreed, _ = s.read()
	if o.Configs == ToNacos {
		f.source, f.target = o.New, o.Old
	}
	return f
}

// listBoth returns every key that either server has, with its entry on Nacos
// and on Rollcall.
func listBoth(ctx context.Context, old, fresh *nacosclient.Client, also []string) (map[config.Key][2]nacosclient.Entry, error) {
	var lists [2][]nacosclient.Entry
	var err error
	if lists[1], err = fresh.Configs(ctx); err != nil {
		return nil, err
	}
	for _, e := range lists[1] {
		also = append(also, e.Key.Namespace)
	}
	if lists[0], err = old.Configs(ctx, also...); err != nil {
		return nil, err
	}
	oldServer, errOld := old.Server(ctx)
	newServer, errNew := fresh.Server(ctx)
	pairs := map[config.Key][2]nacosclient.Entry{}
	for i, list := range lists {
		for _, e := range list {
			pair, known := pairs[e.Key]
			if !known {
				pair = [2]nacosclient.Entry{oldServer.Entry(e.Key), newServer.Entry(e.Key)}
			}
			if pair[i].MD5 == "" || e.Blank { // Of twins, that under "" counts.
				pair[i] = e
			}
			pairs[e.Key] = pair
		}
	}
	return pairs, cmp.Or(errOld, errNew)
}

func (f *follower) round(ctx context.Context, found problems) {
	var namespaces []string
	for key := range f.agreed {
		namespace, _, _ := strings.Cut(key, "/")
		namespaces = append(namespaces, namespace)
	}
	pairs, err := listBoth(ctx, f.Old, f.New, namespaces)
	if err == nil {
		err = cmp.Or(f.followNamespaces(ctx, found), f.followConfigs(ctx, f.differences(pairs)))
	}
	if err != nil {
		found["configs"] = "configs cannot follow now: " + describe(err)
	}
	for key, d := range f.stuck {
		found[key.String()] = d.problem
	}
	f.state.save(found, func(a *agreements) { a.Configs = maps.Clone(f.agreed) })
}

// differences notes the configs on which the servers agree, and returns the others.
func (f *follower) differences(pairs map[config.Key][2]nacosclient.Entry) (all []difference) {
	agreed, stuck := make(map[string]string, len(pairs)), map[config.Key]difference{}
	for key, pair := range pairs {
		d, name := difference{source: pair[0], target: pair[1]}, key.String()
		if f.Configs == ToNacos {
			d.source, d.target = d.target, d.source
		}
		if d.source.MD5 == d.target.MD5 {
			agreed[name] = d.source.MD5
			continue
		}
		agreed[name] = f.agreed[name]
		if before := f.stuck[key]; before.source == d.source && before.target == d.target && time.Now().Before(before.again) {
			stuck[key] = before
		} else {
			all = append(all, d)
		}
	}
	maps.DeleteFunc(agreed, func(_, md5 string) bool { return md5 == "" })
	f.agreed, f.stuck = agreed, stuck
	return all
}

func (f *follower) followNamespaces(ctx context.Context, found problems) error {
	want, errWant := f.source.Namespaces(ctx)
	has, errHas := f.target.Namespaces(ctx)
	if err := cmp.Or(errWant, errHas); err != nil {
		return err
	}
	for _, ns := range want {
		if slices.ContainsFunc(has, func(other config.Namespace) bool { return other.ID == ns.ID }) {
			continue
		}
		ns, err := f.source.Described(ctx, ns)
		if err == nil {
			err = f.target.CreateNamespace(ctx, ns)
		}
		if err != nil {
			found["namespace "+ns.ID] = "cannot create the namespace on the target: " + describe(err)
		}
	}
	return nil
}

func (f *follower) followConfigs(ctx context.Context, all []difference) error {
	written := make([]*string, len(all))
	err := nacosclient.Each(ctx, len(all), func(ctx context.Context, i int) error {
		d := &all[i]
		md5, err := f.follow(ctx, *d, f.agreed[d.source.Key.String()])
		switch {
		case errors.Is(err, nacosclient.ErrUnreachable):
			return err
		case errors.Is(err, config.ErrChanged): // The next round sees how.
		case err != nil:
			d.problem, d.again = "the config does not follow: "+err.Error(), time.Now().Add(retryTime)
		default:
			written[i] = &md5
		}
		return nil
	})
	for i, d := range all {
		if key := d.source.Key; d.problem != "" {
			f.stuck[key] = d
		} else if written[i] != nil {
			f.agreed[key.String()] = *written[i]
		}
	}
	return err
}

// follow makes the target's config equal to the source's, if
// nothing is lost by that, and returns the md5 that the target then has.
func (f *follower) follow(ctx context.Context, d difference, agreed string) (md5 string, err error) {
	if md5, same, err := sameText(ctx, f.source, f.target, d.source, d.target); err != nil || same {
		return md5, err
	}
	if err := f.mayChange(ctx, d, agreed); err != nil {
		return "", err
	}
	step, err := f.source.Main(ctx, d.source)
	if err != nil {
		return "", err
	}
	what := "a config followed"
	if step != nil {
		md5 = config.MD5(step.Content)
	} else {
		// A server that has lost its data has no record of a deletion.
		if deleted, err := wasDeleted(ctx, f.source, d.source); err != nil || !deleted {
			return "", cmp.Or(err, errors.New("it is missing on the source, whose history has no deletion, so it stays on the target"))
		}
		step, what = &config.Step{Delete: true}, "a deletion followed"
	}
	if md5 == d.target.MD5 {
		return md5, nil
	}
	step.By, step.Time = config.Author{User: "bridge", Message: nacosclient.CopiedFrom(f.source.Host())}, time.Time{}
	if err := f.target.Write(ctx, d.target, *step); err != nil {
		return "", err
	}
	f.Logger.Info(what, "config", d.source.Key.String(), "to", f.target.Host())
	if own, same, _ := sameText(ctx, f.source, f.target, d.source, d.target); same { // After a failure the next round asks again.
		return own, nil
	}
	return md5, nil
}

// sameText reports whether two servers have an encrypted config with the same text, and returns the
// second's md5 of it. Each encryption draws a key, so the md5s of equal texts need not be equal.
func sameText(ctx context.Context, first, second *nacosclient.Client, onFirst, onSecond nacosclient.Entry) (md5 string, same bool, err error) {
	key := onFirst.Key
	if !aesplugin.Applies(key.DataID) {
		return "", false, nil
	}
	one, errOne := first.Main(ctx, onFirst)
	other, errOther := second.Main(ctx, onSecond)
	if err := cmp.Or(errOne, errOther); err != nil || one == nil || other == nil {
		return "", false, err
	}
	return config.MD5(other.Content), bytes.Equal(nacosclient.Text(key, *one), nacosclient.Text(key, *other)), nil
}

// mayChange refuses to cover anything that was done on the target.
func (f *follower) mayChange(ctx context.Context, d difference, agreed string) error {
	const remedy = "; make the two servers equal by hand"
	switch has := d.target.MD5; {
	case has == agreed:
		return nil
	case has == "":
		if deleted, err := wasDeleted(ctx, f.target, d.target); err != nil || !deleted {
			return err
		}
		return errors.New("it was deleted on the target" + remedy)
	case d.target.Copied: // Another bridge wrote it, or this one just before it was killed.
	case agreed != "":
		return errors.New("it was edited on the target" + remedy)
	case d.source.MD5 == "":
		return errors.New("it exists only on the target" + remedy)
	}
	// With no agreement to go by, the target is behind if the source had its content.
	rows, err := f.source.History(ctx, d.source, recent)
	if err != nil {
		return err
	}
	if behind, err := nacosclient.Held(ctx, f.source.Past, rows, d.target.MD5); err != nil || behind {
		return err
	}
	return errors.New("the target has content that the source never had" + remedy)
}

// wasDeleted reports whether the last change of the main version was its deletion.
func wasDeleted(ctx context.Context, client *nacosclient.Client, e nacosclient.Entry) (bool, error) {
	rows, err := client.History(ctx, e, recent)
	last := slices.IndexFunc(rows, func(row nacosclient.Row) bool { return row.Gray == "" })
	return last >= 0 && rows[last].Op == nacosclient.Deleted, err
}
