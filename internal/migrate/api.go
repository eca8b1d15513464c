package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type apiSource struct{ *nacosclient.Client }

// FromAPI reads a running server. It has everything but users.
func FromAPI(client *nacosclient.Client) Source { return apiSource{client} }

func (s apiSource) describe(ctx context.Context) (name string, gaps []string, err error) {
	server, err := s.Server(ctx)
	gaps = []string{"users, roles and permissions are copied only from MySQL"}
	if !server.Rollcall {
		gaps = append(gaps, "the API does not list the history of deleted configs, configs in namespaces that were never created and have no service (see --also-namespace), "+
			"or versions for a tag that are not in the history, which before Nacos 2.5 is all of them; MySQL has these")
	}
	return server.Name, gaps, err
}

func (s apiSource) Namespaces(ctx context.Context) ([]config.Namespace, error) {
	all, err := s.Client.Namespaces(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = s.Described(ctx, all[i])
	}
	return all, err
}

// Configs also looks in the namespaces that only services are known to use.
func (s apiSource) Configs(ctx context.Context, also ...string) ([]nacosclient.Entry, error) {
	used, _ := s.NamespacesInUse(ctx) // copyRest reports a failure.
	return s.Client.Configs(ctx, append(used, also...)...)
}

func (s apiSource) grays(ctx context.Context, e nacosclient.Entry, tags map[string]*nacosclient.Row) (grays []grayVersion, err error) {
	beta, err := s.Beta(ctx, e)
	if err != nil {
		return nil, err
	}
	if beta != nil {
		grays = append(grays, grayVersion{Step: *beta})
	}
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		step, err := s.Tagged(ctx, e, tag)
		if errors.Is(err, nacosclient.ErrTagHidden) {
			step, err = s.taggedFromHistory(ctx, tags[tag], err)
		}
		switch {
		case errors.Is(err, nacosclient.ErrTagHidden):
			grays = append(grays, grayVersion{Step: config.Step{Gray: config.TagGray(tag)}, unreadable: err})
		case err != nil:
			return nil, err
		case step != nil:
			step.Gray, step.Rule.Tag = config.TagGray(tag), tag
			grays = append(grays, grayVersion{Step: *step})
		}
	}
	return grays, nil
}

// taggedFromHistory returns the version that the newest change of a tag left, or
// nil for none. An update holds only what was there before, and so gives hidden.
func (s apiSource) taggedFromHistory(ctx context.Context, newest *nacosclient.Row, hidden error) (*config.Step, error) {
	if newest == nil || newest.Op == nacosclient.Updated {
		return nil, hidden
	}
	if newest.Op == nacosclient.Deleted {
		return nil, nil
	}
	step, err := s.Past(ctx, *newest)
	if step == nil {
		return nil, cmp.Or(err, hidden)
	}
	step.By, step.Time = newest.By, newest.Time
	return step, err
}

func (s apiSource) copyRest(ctx context.Context, m *migration) error {
	server, err := s.Server(ctx)
	if err != nil {
		return err
	}
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return fmt.Errorf("list the source's services: %w", err)
	}
	if snapshot.Unlisted != nil {
		m.refuse(Namespace, "*", snapshot.Unlisted)
	}
	for namespace, cause := range snapshot.Unread {
		if err := m.settle(Finding{Kind: Settings, Name: namespace + "/*"}, cause); err != nil {
			return err
		}
	}
	if !server.Rollcall && len(snapshot.Services) > 0 {
		m.notef("Nacos does not tell an operator's edit from a registration: of an ephemeral instance, being disabled and a weight other than 1 are copied as edits, and metadata is not")
	}
	return stage(ctx, m, "services", snapshot.Services, func(ctx context.Context, service importer.RegisteredService) error {
		if err := s.copyService(ctx, m, server, service); err != nil {
			return m.settle(Finding{Kind: Settings, Name: service.Key.String()}, err)
		}
		return nil
	})
}

func (s apiSource) copyService(ctx context.Context, m *migration, server nacosclient.Server, service importer.RegisteredService) (err error) {
	if service.Key == drain.BridgeService() {
		return nil
	}
	in := importer.ImportedService{Overwrite: m.Overwrite, DryRun: m.DryRun}
	in.Key = service.Key
	if in.Values, in.Clusters, err = s.Settings(ctx, service.Key); err != nil {
		return err
	}
	in.Ephemeral = len(service.Instances) == 0 || slices.ContainsFunc(service.Instances, func(i importer.Registration) bool { return i.Ephemeral })
	for _, i := range service.Instances {
		if !server.Rollcall {
			i.Edit = apparentEdit(i)
		}
		switch {
		case nacosclient.IsMirror(i) || i.Ephemeral && i.Edit.IsZero():
		case in.Ephemeral && !i.Ephemeral: // Nacos 1.4 allows that.
			err = m.settle(Finding{Kind: Instance, Name: in.Key.String() + " " + i.String()}, errors.New("it is persistent, in a service that also has ephemeral instances"))
		default:
			in.Instances = append(in.Instances, i)
		}
	}
	if err != nil || in.Values == nil && len(in.Clusters)+len(in.Instances) == 0 {
		return err
	}
	if err := m.dropRemoved(ctx, &in); err != nil {
		return err
	}
	parts, err := nacosclient.API(ctx, m.To, ops.ImportService, ops.Body(in))
	for _, part := range parts {
		m.record(partFinding(in.Key, part))
	}
	return err
}

func partFinding(service catalog.ServiceKey, part importer.ImportedPart) Finding {
	f := Finding{Kind: Kind(part.Kind), Name: service.String(), Outcome: part.Outcome, Detail: part.Reason}
	if part.Name != "" {
		f.Name += " " + part.Name
	}
	return f
}

// apparentEdit is what an operator has most likely changed about an instance.
func apparentEdit(i importer.Registration) (edit catalog.Edit) {
	if !i.Enabled {
		edit.Enabled = &i.Enabled
	}
	if i.Weight != 1 {
		edit.Weight = &i.Weight
	}
	return edit
}
