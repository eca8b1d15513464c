package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Workload is one thing to measure.
type Workload struct {
	Name, About string
	// Usual workloads run when none is named. They need little memory and few connections.
	Usual bool

	load Load
	run  func(context.Context, *trial) error
}

// Workloads lists what can be measured.
func Workloads() []Workload {
	services := Load{Instances: 10_000, ServiceSize: 10, Rate: 1000}
	// So few that the calls of the slowest phase keep them all alive.
	beating := Load{Instances: 1000, ServiceSize: 10, Rate: 1000}
	reads, writes := Load{Configs: 1000, Rate: 1000}, Load{Configs: 1000, Rate: 100}
	return []Workload{
		{"register", "register instances again, each time with changed metadata", true, services, overGRPC(register)},
		{"query", "fetch a service's instances", true, services, overGRPC(query)},
		{"beat", "an SDK's health check", false, Load{Rate: 1000}, overGRPC(beat)},
		{"read", "read a config of 1 KB", true, reads, overGRPC(read)},
		{"publish", "publish a changed config of 1 KB", true, writes, overGRPC(publish)},
		{"http-register", "register, over the v1 HTTP API", false, beating, overHTTP(register)},
		{"http-query", "query, likewise", false, beating, overHTTP(query)},
		{"http-beat", "an instance's heartbeat", false, beating, overHTTP(beat)},
		{"http-read", "read, likewise", false, reads, overHTTP(read)},
		{"http-publish", "publish, likewise", false, writes, overHTTP(publish)},
		{"push", "from a change of a service to its last subscriber", true,
			Load{Instances: 1000, ServiceSize: 10, Subscribers: 100, Connections: 100, Rate: 50}, push},
		{"listen", "from a publish until the last listener has the content", false,
			Load{Configs: 20, Subscribers: 100, Connections: 100, Rate: 10}, listen},
		{"churn", "push, with many services that change all the time", false,
			Load{Instances: 10_000, ServiceSize: 10, Subscribers: 100, Connections: 1000, Rate: 333, Duration: time.Minute}, push},
		{"idle", "connections that send only health checks", false, Load{Connections: 10_000, Duration: 10 * time.Second}, idle},
		{"memory", "many instances and connections, under registers and queries", false,
			Load{Instances: 100_000, ServiceSize: 10, Connections: 10_000, Duration: 10 * time.Second}, memory},
		{"storm", "all clients lose their connections, and replay at once", false,
			Load{ServiceSize: 10, Connections: 10_000, Duration: 15 * time.Second}, storm},
		{"restart", "fill the server, wait for you to restart it, and time its return", false,
			Load{Instances: 100_000, ServiceSize: 10, Configs: 100_000, Duration: 10 * time.Minute}, restart},
	}
}

// Choose returns the named workloads, each with its load settled, or an error if one cannot run with that.
func Choose(names []string, asked Load) ([]Workload, error) {
	all := Workloads()
	var chosen []Workload
	for _, name := range names {
		i := slices.IndexFunc(all, func(w Workload) bool { return w.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no workload %q", name)
		}
		chosen = append(chosen, all[i])
	}
	if len(names) == 0 {
		chosen = slices.DeleteFunc(all, func(w Workload) bool { return !w.Usual })
	}
	for i := range chosen {
		if err := chosen[i].load.override(asked); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// override takes from asked the sizes that the workload has a use for.
func (l *Load) override(asked Load) error {
	l.Concurrency = cmp.Or(asked.Concurrency, 64)
	l.Duration = cmp.Or(asked.Duration, l.Duration, 5*time.Second)
	for size, value := range map[*int]int{
		&l.Concurrency: asked.Concurrency, &l.Rate: asked.Rate, &l.Instances: asked.Instances, &l.ServiceSize: asked.ServiceSize,
		&l.Configs: asked.Configs, &l.Subscribers: asked.Subscribers, &l.Connections: asked.Connections,
	} {
		if value < 0 || value > maxSize {
			return fmt.Errorf("a size or rate must be between 1 and %d, not %d", maxSize, value)
		}
		if *size != 0 {
			*size = cmp.Or(value, *size)
		}
	}
	if l.Duration < 0 || l.Duration.Seconds()*float64(l.Rate) > maxTimed {
		return fmt.Errorf("the duration must be positive, and at this rate time no more than %d calls", maxTimed)
	}
	if l.Instances%max(l.ServiceSize, 1) != 0 {
		return errors.New("the number of instances must be a multiple of the size of a service")
	}
	if l.Subscribers > 0 {
		l.Connections = max(l.Connections, l.Subscribers)
	}
	return nil
}
