package differential

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// parallel is how many cases run at once. They mostly wait.
const parallel = 12

// A Server is a running Nacos or Rollcall.
type Server struct {
	Addr     string // HOST:PORT of HTTP. gRPC is 1000 above.
	Password string // Of the administrator, for scripts that use $password.
}

// Record runs the cases and keeps the answers under the name of a version. Nacos
// applies a write some time after it has answered, so each is followed by a wait of lag.
func Record(ctx context.Context, server Server, version string, lag time.Duration, cases []*Case) error {
	return eachCase(ctx, server, cases, func(ctx context.Context, i int, s *session) error {
		if only := cases[i].Only; only != "" && only != version {
			return nil
		}
		for _, step := range cases[i].Steps {
			r := s.expand(step.Line)
			a, err := s.do(ctx, r)
			if err != nil {
				return fmt.Errorf("%.200s: %w", step.Line, err)
			}
			step.record(version, a)
			if !r.reads() && !a.fields().failed() {
				time.Sleep(lag)
			}
		}
		return nil
	})
}

// Replay runs the cases and judges every answer that has a recorded one. A read
// that differs is repeated for as long as patience, which shrinks once it has run out.
func Replay(ctx context.Context, server Server, known Known, patience time.Duration, cases []*Case) ([]Verdict, error) {
	verdicts := make([][]Verdict, len(cases))
	err := eachCase(ctx, server, cases, func(ctx context.Context, i int, s *session) error {
		patience := patience
		for _, step := range cases[i].Steps {
			if len(step.Recorded) == 0 {
				return nil
			}
			v, err := s.replay(ctx, step, known, time.Now().Add(patience))
			if err != nil {
				return fmt.Errorf("%.200s: %w", step.Line, err)
			}
			if len(v.Unexplained()) > 0 {
				patience /= 4
			}
			v.Case = cases[i].Name
			verdicts[i] = append(verdicts[i], v)
		}
		return nil
	})
	var all []Verdict
	for _, list := range verdicts {
		all = append(all, list...)
	}
	return all, err
}

func (s *session) replay(ctx context.Context, step *Step, known Known, deadline time.Time) (Verdict, error) {
	r := s.expand(step.Line)
	for {
		a, err := s.do(ctx, r)
		if err != nil {
			return Verdict{}, err
		}
		v := judge(step, a.fields(), known)
		if len(v.Unexplained()) == 0 || !r.reads() || time.Now().After(deadline) {
			return v, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func eachCase(ctx context.Context, server Server, cases []*Case, run func(context.Context, int, *session) error) error {
	var group errgroup.Group
	group.SetLimit(parallel)
	failures := make([]error, len(cases))
	for i, c := range cases {
		group.Go(func() error {
			s, err := openSession(ctx, server)
			if err == nil {
				defer s.close()
				err = run(ctx, i, s)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", c.Name, err)
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(failures...))
}
