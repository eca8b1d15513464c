package bench

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

const (
	// maxTimed bounds the latencies that one phase keeps.
	maxTimed = 50_000_000
	// timerSlack is how late Go's timers fire on an idle machine. That much is not the server's doing.
	timerSlack = 2 * time.Millisecond
)

// atOnce runs work in n goroutines, and waits for them.
func atOnce(n int, work func(i int)) {
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() { work(i) })
	}
	workers.Wait()
}

// every calls f in the background until stop, which waits for a call under way.
func every(period time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { clock.Every(ctx, period, f) })
	return func() {
		cancel()
		running.Wait()
	}
}

// An operation is one call by one of the workers. It returns the size of the answer.
type operation func(worker int) (bytes int, err error)

// flatOut has every worker call as fast as it is answered. It returns the number
// of right answers and their bytes.
func (t *trial) flatOut(ctx context.Context, d time.Duration, op operation) (answers, bytes int) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	var mu sync.Mutex
	atOnce(t.Concurrency, func(worker int) {
		n, size := 0, 0
		for ctx.Err() == nil {
			got, err := op(worker)
			if err != nil {
				t.note(err)
				clock.Sleep(ctx, 10*time.Millisecond) // A dead connection fails at once.
				continue
			}
			n, size = n+1, size+got
		}
		mu.Lock()
		defer mu.Unlock()
		answers, bytes = answers+n, bytes+size
	})
	return answers, bytes
}

// paced calls step at the trial's rate for d, and gives it the time from which its
// latency counts. That is when it was due, also if every worker was stuck then: a
// stall counts against all the calls that it held up. Those that are never sent go into took.
func (t *trial) paced(ctx context.Context, d time.Duration, took *latencies, step func(worker, n int, due time.Time)) {
	total, began := max(1, int(d.Seconds()*float64(t.Rate))), time.Now()
	var next atomic.Int64
	atOnce(t.Concurrency, func(worker int) {
		for n := int(next.Add(1)) - 1; n < total; n = int(next.Add(1)) - 1 {
			due := began.Add(time.Duration(n) * time.Second / time.Duration(t.Rate))
			if early := time.Until(due); early > 0 {
				clock.Sleep(ctx, early)
				due = due.Add(min(time.Since(due), timerSlack))
			}
			if ctx.Err() != nil {
				return
			}
			if time.Since(due) > t.opts.Patience {
				t.note(errors.New("a call was not sent, because the server is too far behind the rate"))
				took.since(due)
				continue
			}
			step(worker, n, due)
		}
	})
}

// latencies collects times from several goroutines.
type latencies struct {
	mu    sync.Mutex
	times []time.Duration
}

func (l *latencies) since(start time.Time) {
	took := time.Since(start)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.times = append(l.times, took)
}

func (l *latencies) take() (times []time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	times, l.times = l.times, nil
	return times
}

func (t *trial) reportLatency(times []time.Duration) {
	if len(times) == 0 {
		return
	}
	slices.Sort(times)
	rank := func(percent int) float64 { return times[(len(times)*percent+99)/100-1].Seconds() * 1000 }
	t.report("p50", "ms", rank(50))
	t.report("p99", "ms", rank(99))
	t.report("max", "ms", rank(100))
}

// measureCalls measures throughput and cost flat out, and then latency at the fixed rate.
func (t *trial) measureCalls(ctx context.Context, op operation) {
	t.say("warming up for %v", t.opts.WarmUp)
	t.flatOut(ctx, t.opts.WarmUp, op)
	t.settle(ctx)
	t.say("%d calls at once for %v", t.Concurrency, t.Duration)
	var answers, bytes int
	spent := t.meter(func() {
		began := time.Now()
		answers, bytes = t.flatOut(ctx, t.Duration, op)
		t.report("throughput", "/s", float64(answers)/time.Since(began).Seconds())
		t.settle(ctx)
	})
	t.reportCost(spent, answers, "call")
	if bytes > 0 {
		t.report("answer", "KB", float64(bytes)/float64(answers)/kilobyte)
	}
	t.say("%d calls a second for %v", t.Rate, t.Duration)
	var took latencies
	t.paced(ctx, t.Duration, &took, func(worker, _ int, due time.Time) {
		if _, err := op(worker); err != nil {
			t.note(err)
			due = time.Now().Add(-t.opts.Patience) // A quick refusal is no quick answer.
		}
		took.since(due)
	})
	t.reportLatency(took.take())
}
