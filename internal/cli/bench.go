package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cli/bench"
)

type benchCmd struct {
	Server     []string `short:"s" sep:"none" default:"http://127.0.0.1:8848" help:"URL of a server, or of a cluster's nodes with commas between. Repeat it to compare servers."`
	PID        []string `name:"pid" sep:"none" placeholder:"PID" help:"Process id of each --server, or its nodes' with commas between, for CPU and memory. - stands for none."`
	GRPCOffset int      `name:"grpc-offset" default:"1000" help:"How far the gRPC port is above the HTTP port."`
	bench.Options
	JSON bool `help:"Print JSON: a line for each workload and server."`

	Duration    time.Duration `group:"Load (each workload has its own defaults)" placeholder:"DURATION" help:"Length of each measured phase."`
	Concurrency int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Calls under way at once."`
	Rate        int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Calls or changes a second while latency is measured."`
	Instances   int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Instances in all."`
	ServiceSize int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Instances in each service."`
	Configs     int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Configs in all."`
	Subscribers int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Subscribers of each service or config."`
	Connections int           `group:"Load (each workload has its own defaults)" placeholder:"N" help:"Clients that subscribe, idle or reconnect."`
	credentials
}

func (*benchCmd) Help() string {
	var text strings.Builder
	text.WriteString("Works with any Nacos-compatible server, and loads it as hard as it can. It touches only a group of its own, " +
		"rollcall-bench-*, registers only 127.x addresses, and removes what it made, also when interrupted. " +
		"Exits 1 if a call failed or an answer was wrong.\n\n")
	for _, w := range bench.Workloads() {
		if w.Usual {
			w.Name += " *"
		}
		fmt.Fprintf(&text, "  %-14s %s\n", w.Name, w.About)
	}
	return text.String()
}

func (c *benchCmd) Validate() error {
	if len(c.PID) > 0 && len(c.PID) != len(c.Server) {
		return errors.New("give one --pid for each --server")
	}
	if c.Rounds < 1 || c.WarmUp < 0 || c.Patience <= 0 {
		return errors.New("--rounds and --patience must be positive, and --warm-up not negative")
	}
	_, err := bench.Choose(c.Workloads, c.load())
	return err
}

func (c *benchCmd) load() bench.Load {
	return bench.Load{
		Concurrency: c.Concurrency, Rate: c.Rate, Instances: c.Instances, ServiceSize: c.ServiceSize,
		Configs: c.Configs, Subscribers: c.Subscribers, Connections: c.Connections, Duration: c.Duration,
	}
}

func (c *benchCmd) Run(ctx context.Context, t *terminal) error {
	c.Load = c.load()
	c.Progress = func(line string) { t.warnf("%s", line) }
	c.Done = func(results []bench.Result) { c.print(t, results) }
	for i := range c.Server {
		target, err := c.target(i)
		if err != nil {
			return err
		}
		c.Targets = append(c.Targets, target)
	}
	return bench.Run(ctx, c.Options)
}

func (c *benchCmd) target(i int) (target bench.Target, err error) {
	var first *url.URL
	for server := range strings.SplitSeq(c.Server[i], ",") {
		to, err := c.resolve(server)
		if err != nil {
			return target, err
		}
		u := to.url
		if first == nil { // All clients log in as for the first node.
			first, target.TLS, target.Login = u, to.tls, to.login
		}
		port, err := strconv.Atoi(u.Port())
		if err != nil || u.Scheme != first.Scheme {
			return target, fmt.Errorf("--server: %s needs a port, and the same scheme as the other nodes", u.Redacted())
		}
		target.Nodes = append(target.Nodes, bench.Node{
			URL:  origin(u) + strings.TrimRight(cmp.Or(u.Path, "/nacos"), "/"),
			GRPC: net.JoinHostPort(u.Hostname(), strconv.Itoa(port+c.GRPCOffset)),
		})
	}
	target.Name = first.Host + andMore(len(target.Nodes)-1)
	if len(c.PID) > 0 && c.PID[i] != "-" {
		for text := range strings.SplitSeq(c.PID[i], ",") {
			pid, err := strconv.Atoi(text)
			if err != nil {
				return target, fmt.Errorf("--pid: %q is not a process id", text)
			}
			target.PIDs = append(target.PIDs, pid)
		}
	}
	return target, nil
}

// print shows one workload: a row for each figure, and a column for each server.
func (c *benchCmd) print(t *terminal, results []bench.Result) {
	if c.JSON {
		for _, r := range results {
			t.json(r)
		}
		return
	}
	titles := []string{strings.ToUpper(results[0].Workload)}
	var rows [][]any
	set := func(name string, column int, value any) {
		i := slices.IndexFunc(rows, func(row []any) bool { return row[0] == name })
		if i < 0 {
			i, rows = len(rows), append(rows, append([]any{name}, slices.Repeat([]any{""}, len(results))...))
		}
		rows[i][1+column] = value
	}
	for column, r := range results {
		titles = append(titles, escape(r.Server, ""))
		for _, f := range r.Figures {
			value := strings.TrimSpace(threeDigits(f.Median) + " " + f.Unit)
			if len(f.Rounds) > 1 {
				value += fmt.Sprintf(" (%s to %s)", threeDigits(f.Min), threeDigits(f.Max))
			}
			set(f.Name, column, value)
		}
	}
	for column, r := range results {
		set("failed, wrong", column, cmp.Or(r.Skipped, fmt.Sprintf("%d, %d", r.Failed, r.Wrong)))
	}
	t.table(strings.Join(titles, "\t"), rows)
	for _, r := range results {
		if r.Error != "" {
			t.printf("First fault on %s: %s", r.Server, r.Error)
		}
	}
	t.printf("")
}

func threeDigits(x float64) string {
	decimals := 0
	if x != math.Trunc(x) {
		decimals = min(3, max(0, 2-int(math.Floor(math.Log10(math.Abs(x))))))
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
