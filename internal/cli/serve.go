package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/gctune"
)

type serveCmd struct {
	node.Settings

	LogLevel  slog.Level `group:"Log" default:"info" help:"Least level that is logged: debug, info, warn or error."`
	LogFormat string     `group:"Log" default:"text" enum:"text,json" help:"Format of the log on standard error: text or json."`
}

func (*serveCmd) Help() string {
	return "Without flags the node serves this machine only. Secrets are never flags: set NAME, or NAME_FILE to a file that holds the value."
}

func (c *serveCmd) Run(ctx context.Context, t *terminal) (err error) {
	for name, field := range c.Secrets() {
		if *field, err = secret(name); err != nil {
			return err
		}
	}
	log := t.logger(c.LogLevel, c.LogFormat == "json")
	warnOfNacosVariables(log, os.Environ())
	for {
		if err = c.runNode(ctx, log); !errors.Is(err, node.ErrStartAgain) || !clock.Sleep(ctx, restartPause) {
			return err
		}
		log.Warn("starting again", "reason", err)
	}
}

// restartPause keeps a node on a failing disk from starting again and again at full speed.
const restartPause = time.Second

func (c *serveCmd) runNode(ctx context.Context, log *slog.Logger) error {
	n, err := node.Start(c.Settings, log)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer stop()
	keeper.Go(func() { gctune.Keep(ctx) })
	return n.Wait(ctx)
}

var (
	// nacosVariable matches the settings of Nacos's image and start script.
	nacosVariable = regexp.MustCompile(`^(NACOS_.+|MYSQL_SERVICE_(DB_NAME|DB_PARAM|USER|PASSWORD)|SPRING_DATASOURCE_PLATFORM|EMBEDDED_STORAGE|` +
		`PREFER_HOST_MODE|FUNCTION_MODE|SERVER_SERVLET_CONTEXTPATH|JVM_(XM[SXN]|MM?S))=|^MODE=(standalone|cluster)$`)
	// serviceLink matches what Kubernetes sets in every pod beside a Service named nacos.
	serviceLink = regexp.MustCompile(`^NACOS_(\w+_)?(SERVICE_HOST|SERVICE_PORT\w*|PORT_\d+_\w+)=|^\w+_PORT=(tcp|udp)://`)
)

// warnOfNacosVariables names, without their values, the settings for Nacos that
// a deployment still passes on.
func warnOfNacosVariables(log *slog.Logger, environment []string) {
	var names []string
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); value != "" && nacosVariable.MatchString(variable) && !serviceLink.MatchString(variable) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		slices.Sort(names)
		log.Warn("these variables are for Nacos and have no effect: docs/migration.md says what takes their place", "variables", strings.Join(names, " "))
	}
}
