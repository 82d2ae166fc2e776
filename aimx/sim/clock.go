package sim

import (
	"slices"
	"sort"
	"time"
)

// clock runs the simulated application in its own time, which follows the wall clock.
// A task sees the time that it was due, however late it runs, so rates, counters
// and stage timings are the same on a loaded machine as on an idle one.
type clock struct {
	start time.Time
	now   time.Duration // since start
	tasks []*task       // the next to run is the last
	// sooner tells the goroutine that drives the clock of a new earliest task.
	sooner chan struct{}
}

func (c *clock) time() time.Time { return c.start.Add(c.now) }

// after schedules run. Tasks due at the same time run in the order they were scheduled.
func (c *clock) after(delay time.Duration, run func()) {
	due := c.now + delay
	place := sort.Search(len(c.tasks), func(i int) bool { return c.tasks[i].due <= due })
	c.tasks = slices.Insert(c.tasks, place, &task{due, run})
	if place == len(c.tasks)-1 {
		signal(c.sooner)
	}
}

// catchUp runs every task that is due, and returns how long the next one is away.
func (c *clock) catchUp() time.Duration {
	present := time.Since(c.start)
	defer func() { c.now = present }()
	for len(c.tasks) > 0 {
		next := c.tasks[len(c.tasks)-1]
		if next.due > present {
			return next.due - present
		}
		c.tasks = c.tasks[:len(c.tasks)-1]
		c.now = next.due
		next.run()
	}
	return time.Hour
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
	due time.Duration
	run func()
}
