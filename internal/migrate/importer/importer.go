// Package importer is the server's part of a migration. It takes users and services
// from another server, and says what became of each.
package importer

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// Outcome is what became, or would become, of one thing from another server.
type Outcome string

// The outcomes.
const (
	Copied    Outcome = "copied"    // It was missing here.
	Same      Outcome = "same"      // It was here already.
	Replaced  Outcome = "replaced"  // Something different was here, and gave way.
	Different Outcome = "different" // Something different is here, and stays.
	Refused   Outcome = "refused"   // Rollcall cannot hold it.
	// NoPassword means that a user is here without the password, which was well known or a placeholder.
	NoPassword Outcome = "no-password"
)

// ImportedUser is a user of another server.
type ImportedUser struct {
	Name         string `json:"name"`
	PasswordHash string `json:"passwordHash" doc:"A bcrypt hash, as Nacos stores it."`
	DryRun       bool   `json:"dryRun,omitempty"`
}

// User adds a user unless there is one of that name. It never changes a password
// that was chosen here.
func User(ctx context.Context, users *auth.Service, u ImportedUser) (Outcome, error) {
	plan, err := users.PlanImport(ctx, u.Name, u.PasswordHash)
	if err == nil && plan.Write != nil && !u.DryRun {
		err = plan.Write(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case plan.Differs:
		return Different, nil
	case plan.NoPassword:
		return NoPassword, nil
	case plan.Write == nil:
		return Same, nil
	case plan.Exists:
		return Replaced, nil
	}
	return Copied, nil
}

// Registration is an instance as it moves between servers: as callers would get
// it, with any edit applied, and disabled if it is drained.
type Registration struct {
	catalog.Place
	Weight    float64           `json:"weight"`
	Healthy   bool              `json:"healthy"`
	Enabled   bool              `json:"enabled"`
	Ephemeral bool              `json:"ephemeral"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	// Held is set while its client gives no sign of life.
	Held bool `json:"held,omitempty"`
	// Edit is the part of the above that an operator set.
	Edit catalog.Edit `json:"edit,omitzero" required:"false"`
}

// Alike reports whether two registrations agree in all but health, which each
// server judges by itself.
func (r Registration) Alike(o Registration) bool {
	return r.Place == o.Place && r.Weight == o.Weight && r.Enabled == o.Enabled && maps.Equal(r.Metadata, o.Metadata)
}

func registrationOf(registered catalog.Instance, l catalog.Listing) Registration {
	i := l.Edit.Apply(registered)
	return Registration{
		Place: i.Place, Weight: i.Weight, Healthy: i.Healthy, Enabled: i.Enabled && !l.Drained,
		Ephemeral: i.Ephemeral, Metadata: i.Metadata.Map(), Edit: l.Edit,
	}
}

// RegisteredService is a service with all its registrations.
type RegisteredService struct {
	Key       catalog.ServiceKey `json:"key"`
	Instances []Registration     `json:"instances,omitempty"`
}

// Registrations lists every service. Where several sessions claim one place, it
// has each claim, and not only the one that is listed.
func Registrations(registry *naming.Service) []RegisteredService {
	services := []RegisteredService{}
	for d := range registry.Instances.Details(registry.Instances.Services("")) {
		claims := map[catalog.Place][]ephemeral.Status{}
		for _, claim := range d.Claims {
			claims[claim.Instance.Place] = append(claims[claim.Instance.Place], claim)
		}
		service := RegisteredService{Key: d.Key}
		for _, l := range d.Instances {
			if !l.Ephemeral {
				service.Instances = append(service.Instances, registrationOf(l.Registered, l))
				continue
			}
			for _, claim := range claims[l.Place] {
				r := registrationOf(claim.Instance, l)
				r.Held, r.Healthy = claim.Hold != "", r.Healthy && !claim.Silent
				service.Instances = append(service.Instances, r)
			}
		}
		services = append(services, service)
	}
	return services
}

// ImportedService is the lasting part of a service of another server. Of its
// ephemeral instances only the edits are taken.
type ImportedService struct {
	RegisteredService
	Ephemeral bool `json:"ephemeral"`
	// Values and Clusters hold only what an operator set.
	Values    *naming.ServiceValues              `json:"values,omitempty"`
	Clusters  map[string]catalog.ClusterSettings `json:"clusters,omitempty"`
	Overwrite bool                               `json:"overwrite,omitempty"`
	DryRun    bool                               `json:"dryRun,omitempty"`
}

// ImportedPart is what became of one part of a service.
type ImportedPart struct {
	Kind string `json:"kind" enum:"settings,instance,edit"`
	// Name is a cluster or an address, or empty for the service's own settings.
	Name    string  `json:"name,omitempty"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// A servicePart is one step of an import.
type servicePart struct {
	kind, name   string
	exists, same bool
	invalid      error
	write        func() error
}

// Limits are what the node demands of any instance and service.
type Limits struct {
	MetadataBytes int
	CheckValues   func(naming.ServiceValues) error
}

// A serviceImport is an import under way.
type serviceImport struct {
	ImportedService
	registry *naming.Service
	limits   Limits
	here     naming.Detail
}

// Service adds what a service lacks here, part by part, and replaces what
// differs only if asked to. An edit then waits for its instance.
func Service(ctx context.Context, registry *naming.Service, limits Limits, service ImportedService) ([]ImportedPart, error) {
	here, exists := registry.Instances.Detail(service.Key)
	in := serviceImport{service, registry, limits, here}
	if exists && here.Settings.Ephemeral && !in.Ephemeral {
		return nil, catalog.ErrServiceEphemeral
	} else if exists && !here.Settings.Ephemeral && in.Ephemeral {
		return nil, catalog.ErrServicePersistent
	}
	done := []ImportedPart{}
	// The checks come before the instances, so that none is judged by the wrong one.
	for _, part := range slices.Concat(in.settingsParts(ctx), in.instanceParts(ctx)) {
		result, err := part.run(service)
		if err != nil {
			return nil, err
		}
		done = append(done, result)
	}
	return done, nil
}

func (p servicePart) run(in ImportedService) (ImportedPart, error) {
	done, err := ImportedPart{Kind: p.kind, Name: p.name, Outcome: Copied}, p.invalid
	switch {
	case p.exists && p.same:
		done.Outcome = Same
	case p.exists && in.Overwrite:
		done.Outcome = Replaced
	case p.exists:
		done.Outcome = Different
	}
	if err == nil && !in.DryRun && (done.Outcome == Copied || done.Outcome == Replaced) {
		err = p.write()
	}
	if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.TooLarge || kind == fault.Conflict {
		done.Outcome, done.Reason, err = Refused, err.Error(), nil
	}
	return done, err
}

// withService makes the service, for whichever part of its settings comes first, and then writes.
func (in serviceImport) withService(ctx context.Context, write func() error) func() error {
	return func() error {
		if _, exists := in.registry.Instances.Summary(in.Key); !exists {
			if err := in.registry.Settings.CreateService(ctx, in.Key, in.Ephemeral, naming.ServiceValues{}); err != nil {
				return err
			}
		}
		return write()
	}
}

func (in serviceImport) settingsParts(ctx context.Context) (parts []servicePart) {
	if v, has := in.Values, in.here.Settings; v != nil {
		parts = append(parts, servicePart{
			kind: "settings", invalid: in.limits.CheckValues(*v),
			exists: has.ProtectThreshold != 0 || len(has.Metadata) > 0 || has.Selector != "",
			same:   has.ProtectThreshold == v.ProtectThreshold && maps.Equal(has.Metadata, v.Metadata) && has.Selector == v.Selector,
			write:  in.withService(ctx, func() error { return in.registry.Settings.UpdateService(ctx, in.Key, *v) }),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(in.Clusters)) {
		want := in.Clusters[name]
		has, exists := in.here.Settings.Clusters[name]
		parts = append(parts, servicePart{
			kind: "settings", name: name, invalid: cmp.Or(catalog.CheckCluster(name), want.Check.Check(), catalog.CheckMetadata(want.Metadata, in.limits.MetadataBytes)),
			exists: exists, same: has.Check == want.Check && maps.Equal(has.Metadata, want.Metadata),
			write: in.withService(ctx, func() error { return in.registry.Settings.UpdateCluster(ctx, in.Key, name, want) }),
		})
	}
	return parts
}

func (in serviceImport) instanceParts(ctx context.Context) (parts []servicePart) {
	listed := map[catalog.Addr]Registration{}
	for _, l := range in.here.Instances {
		listed[l.Addr] = registrationOf(l.Registered, l)
	}
	for _, r := range in.Instances {
		instance, invalid := catalog.Instance{
			Place: r.Place, Weight: r.Weight, Healthy: r.Healthy, Enabled: r.Enabled, Metadata: catalog.NewMetadata(r.Metadata),
		}.Clean(in.limits.MetadataBytes)
		switch has, exists := listed[r.Addr]; {
		case !r.Ephemeral:
			parts = append(parts, servicePart{
				kind: "instance", name: r.String(), exists: exists, same: has.Alike(r), invalid: invalid,
				write: func() error {
					if err := in.registry.Instances.RegisterPersistent(ctx, in.Key, instance); err != nil || has.Edit.IsZero() {
						return err
					}
					return in.registry.Overrides.Save(ctx, []naming.Location{{Service: in.Key, Place: has.Place}}, naming.EditChange{Undo: true})
				},
			})
		case !r.Edit.IsZero():
			at := naming.Location{Service: in.Key, Place: instance.Place}
			edit := in.registry.Overrides.EditAt(at)
			parts = append(parts, servicePart{
				kind: "edit", name: r.String(), exists: !edit.IsZero(), same: reflect.DeepEqual(edit, r.Edit),
				invalid: cmp.Or(invalid, r.Edit.Check(in.limits.MetadataBytes)),
				write:   func() error { return in.registry.Overrides.Import(ctx, at, r.Edit) },
			})
		}
	}
	return parts
}
