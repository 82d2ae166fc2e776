package sim

import (
	"container/heap"
	"time"
)

// clock runs the simulated application in its own time, which follows the wall clock.
// A task sees the time that it was due, however late it runs, so rates, counters
// and stage timings are the same on a loaded machine as on an idle one.
type clock struct {
	start  time.Time
	now    time.Duration // since start
	tasks  taskQueue
	queued uint64
	// sooner tells the goroutine that drives the clock of a new earliest task.
	sooner chan struct{}
}

func (c *clock) time() time.Time { return c.start.Add(c.now) }

// after schedules run. Tasks due at the same time run in the order they were scheduled.
func (c *clock) after(delay time.Duration, run func()) {
	c.queued++
	heap.Push(&c.tasks, &task{due: c.now + delay, order: c.queued, run: run})
	if c.tasks[0].order == c.queued {
		signal(c.sooner)
	}
}

// catchUp runs every task that is due, and returns how long the next one is away.
func (c *clock) catchUp() time.Duration {
	present := time.Since(c.start)
	for len(c.tasks) > 0 && c.tasks[0].due <= present {
		next := heap.Pop(&c.tasks).(*task)
		c.now = next.due
		next.run()
	}
	c.now = present
	if len(c.tasks) == 0 {
		return time.Hour
	}
	return c.tasks[0].due - present
}

// skipPause moves to the present, and puts every task off by the time that was skipped.
func (c *clock) skipPause() {
	skipped := time.Since(c.start) - c.now
	c.now += skipped
	for _, task := range c.tasks {
		task.due += skipped
	}
}

// signal leaves a wake-up in a channel of capacity 1, unless one is there.
func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

type task struct {
	due   time.Duration
	order uint64
	run   func()
}

type taskQueue []*task

func (q taskQueue) Len() int      { return len(q) }
func (q taskQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *taskQueue) Push(t any)   { *q = append(*q, t.(*task)) }

func (q taskQueue) Less(i, j int) bool {
	if q[i].due != q[j].due {
		return q[i].due < q[j].due
	}
	return q[i].order < q[j].order
}

func (q *taskQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
