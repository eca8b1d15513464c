// Command nacosdiff compares the answers of two running servers, or records
// those of real Nacos. See ../README.md.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rollcall-registry/rollcall/test/differential"
)

type options struct {
	Password string        `env:"NACOSDIFF_PASSWORD" help:"The administrator's password, for scripts that log in."`
	Lag      time.Duration `default:"1s" help:"How long Nacos may take to apply a write."`

	Compare compare `cmd:"" help:"Send the same requests to Nacos and to another server, and print the differences."`
	Replay  replay  `cmd:"" help:"Compare a server with the answers that the scripts hold."`
	Record  record  `cmd:"" help:"Write Nacos's answers into the scripts."`
	Random  random  `cmd:"" help:"Print a script of random cases."`
}

func main() {
	var o options
	command := kong.Parse(&o)
	command.FatalIfErrorf(command.Run(&o))
}

type random struct {
	Seed  uint64 `default:"1" help:"The first seed."`
	Seeds uint64 `help:"How many seeds to make random cases from."`
}

func (r random) cases() []*differential.Case {
	var cases []*differential.Case
	for i := range r.Seeds {
		cases = append(cases, differential.Random(r.Seed+i)...)
	}
	return cases
}

func (r random) Run() error {
	_, err := fmt.Print(differential.Format(r.cases()))
	return err
}

type compare struct {
	Nacos   []string `required:"" placeholder:"VERSION=HOST:PORT" help:"A running Nacos. Give one for each version."`
	Server  string   `arg:"" help:"HOST:PORT of the server to judge."`
	Scripts []string `arg:"" optional:"" type:"existingfile"`
	Random  random   `embed:""`
}

func (c compare) Run(o *options) error {
	cases, err := load(c.Scripts)
	if err != nil {
		return err
	}
	cases = append(cases, c.Random.cases()...)
	if err := o.record(c.Nacos, cases); err != nil {
		return err
	}
	return o.judge(c.Server, cases)
}

type replay struct {
	Server  string   `arg:"" help:"HOST:PORT of the server to judge."`
	Scripts []string `arg:"" type:"existingfile"`
}

func (r replay) Run(o *options) error {
	cases, err := load(r.Scripts)
	if err != nil {
		return err
	}
	return o.judge(r.Server, cases)
}

type record struct {
	Nacos   []string `required:"" placeholder:"VERSION=HOST:PORT" help:"A running Nacos. Give one for each version."`
	Scripts []string `arg:"" type:"existingfile"`
}

func (r record) Run(o *options) error {
	for _, script := range r.Scripts {
		cases, err := differential.Load(script)
		if err == nil {
			err = o.record(r.Nacos, cases)
		}
		if err == nil {
			err = os.WriteFile(script, []byte(differential.Format(cases)), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func load(scripts []string) ([]*differential.Case, error) {
	var all []*differential.Case
	for _, script := range scripts {
		cases, err := differential.Load(script)
		if err != nil {
			return nil, err
		}
		all = append(all, cases...)
	}
	return all, nil
}

// record replaces the answers in cases with those of the given servers.
func (o *options) record(servers []string, cases []*differential.Case) error {
	for _, c := range cases {
		for _, step := range c.Steps {
			step.Recorded = nil
		}
	}
	for _, server := range servers {
		version, addr, ok := strings.Cut(server, "=")
		if !ok {
			return fmt.Errorf("--nacos %s: want VERSION=HOST:PORT, such as 2.5=127.0.0.1:8848", server)
		}
		err := differential.Record(context.Background(), differential.Server{Addr: addr, Password: o.Password}, version, o.Lag, cases)
		if err != nil {
			return fmt.Errorf("record Nacos %s: %w", version, err)
		}
	}
	return nil
}

func (o *options) judge(addr string, cases []*differential.Case) error {
	known, err := differential.LoadKnown()
	if err != nil {
		return err
	}
	verdicts, err := differential.Replay(context.Background(), differential.Server{Addr: addr, Password: o.Password}, known, o.Lag, cases)
	var same, explained, unexplained int
	for _, v := range verdicts {
		switch {
		case len(v.Unexplained()) > 0:
			fmt.Println(v)
			unexplained++
		case len(v.Differences) > 0:
			explained++
		default:
			same++
		}
	}
	fmt.Printf("%d answers agree, %d differ in known ways, %d differ otherwise\n", same, explained, unexplained)
	if err == nil && unexplained > 0 {
		err = fmt.Errorf("%s does not answer as Nacos does", addr)
	}
	return err
}
