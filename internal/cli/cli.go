// Package cli is the rollcall command. A command is one file with a struct that
// kong fills and a Run method, and one field in commands. Run may take a
// context.Context and a *terminal. All but serve talk to a node through /api/v1.
package cli

import (
	"context"
	"errors"
	"io"
	"reflect"
	"runtime"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1 // What was asked for did not happen.
	exitUsage  = 2 // The command line or the settings are wrong.
	exitAwaits = 3 // The change was stored, and waits for approval.
)

type commands struct {
	Settings settingsFile `placeholder:"FILE" help:"YAML file with a key for any flag. Flags and the environment override it."`

	Serve         serveCmd         `cmd:"" help:"Run a node."`
	Config        configCmd        `cmd:"" help:"Read, publish, stage and restore configs."`
	Service       serviceCmd       `cmd:"" help:"List services, and show their instances and subscribers."`
	Instance      instanceCmd      `cmd:"" help:"Edit, disable or enable instances, and list or undo edits."`
	Explain       explainCmd       `cmd:"" help:"Say what happened to a service or an address, and why."`
	Drain         drainCmd         `cmd:"" help:"Take instances out of the lists, and wait until callers know."`
	Undrain       undrainCmd       `cmd:"" help:"Put drained instances back."`
	Eviction      evictionCmd      `cmd:"" help:"List or release held instances, or freeze eviction."`
	Cluster       clusterCmd       `cmd:"" help:"Show and change the nodes of the cluster."`
	Backup        backupCmd        `cmd:"" help:"Save the durable data to one file, while the cluster serves."`
	Restore       restoreCmd       `cmd:"" help:"Make a new cluster's data directory from a backup."`
	Doctor        doctorCmd        `cmd:"" help:"Find what keeps a client on this machine from using the servers."`
	Timeline      timelineCmd      `cmd:"" help:"Show what happened in the cluster, and why."`
	Audit         auditCmd         `cmd:"" help:"Show who changed, read and logged in to what; export and verify that."`
	Namespace     namespaceCmd     `cmd:"" help:"Manage namespaces."`
	Change        changeCmd        `cmd:"" help:"List, approve or reject the changes of protected namespaces."`
	Quota         quotaCmd         `cmd:"" help:"Show and set how much each namespace may hold."`
	Migrate       migrateCmd       `cmd:"" help:"Copy the data of a Nacos into Rollcall."`
	Bridge        bridgeCmd        `cmd:"" help:"Keep a Nacos and Rollcall in step while applications move."`
	Login         loginCmd         `cmd:"" help:"Log in, and keep the token for later commands."`
	Logout        logoutCmd        `cmd:"" help:"Forget the token."`
	User          userCmd          `cmd:"" help:"Manage users."`
	Key           keyCmd           `cmd:"" help:"Manage API keys, with which programs log in."`
	Role          roleCmd          `cmd:"" help:"Manage roles and their permissions."`
	SSO           ssoCmd           `cmd:"" name:"sso" help:"Map a provider's groups to roles, and trust a platform's JWTs."`
	Auth          authCmd          `cmd:"" help:"Move a fleet to logins, and rotate the signing key."`
	AdminPassword adminPasswordCmd `cmd:"" help:"Print the password that a node generated for the first administrator."`
	ResetPassword resetPasswordCmd `cmd:"" help:"Replace a lost password through a node's data directory."`
	Bench         benchCmd         `cmd:"" help:"Measure any Nacos-compatible server, or several side by side."`
	Completion    completionCmd    `cmd:"" help:"Print a script that completes commands and flags in a shell."`
	Complete      completeCmd      `cmd:"" hidden:""`
	Version       versionCmd       `cmd:"" help:"Print the version."`
}

const description = `Rollcall is a service registry and configuration centre for Nacos clients.

Every flag can also be set as ROLLCALL_<FLAG> or in the --settings file. The exit code is 0 on success, 1 if what was asked for did not happen, 2 for a wrong command line, and 3 if a change waits for approval.`

// Run executes one command line and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	t := &terminal{in: stdin, out: stdout, err: stderr}
	helped := false
	parser := newParser(kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }), kong.BindFor(ctx), kong.Bind(t))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return exitOK
	}
	if err != nil {
		t.warnf("%v (see --help)", err)
		return exitUsage
	}
	if serve, ok := command.Selected().Target.Addr().Interface().(*serveCmd); ok {
		err = serve.Run(ctx, t) // Not through kong, whose model of all commands would then take 1.4 MB for good.
	} else {
		err = command.Run()
	}
	if err := errors.Join(err, t.failed); err != nil {
		t.warnf("%v", err)
		if errors.Is(err, config.ErrAwaitApproval) {
			return exitAwaits
		}
		return exitFailed
	}
	return exitOK
}

func newParser(options ...kong.Option) *kong.Kong {
	return kong.Must(new(commands), append(options,
		kong.Name("rollcall"), kong.Description(description), kong.DefaultEnvars("ROLLCALL"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}), kong.PostBuild(helpFromDoc),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
	)...)
}

// decodeDuration gives every flag days, which kong's own decoder lacks.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	d, err := clock.ParseDuration(text)
	target.SetInt(int64(d))
	return err
}

// helpFromDoc gives the arguments that come from an operation's request their help.
func helpFromDoc(k *kong.Kong) error {
	return kong.Visit(k.Model, func(node kong.Visitable, next kong.Next) error {
		if value, ok := node.(*kong.Value); ok && value.Help == "" {
			value.Help = value.Tag.Get("doc")
		}
		return next(nil)
	})
}

type versionCmd struct {
	JSON bool `help:"Print JSON."`
}

func (c *versionCmd) Run(t *terminal) error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if c.JSON {
		t.json(map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
	} else {
		t.printf("rollcall %s %s %s", version.String(), runtime.Version(), platform)
	}
	return nil
}
