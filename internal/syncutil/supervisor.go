package syncutil

import (
	"context"
	"reflect"
	"sync"
)

// Supervisor keeps one goroutine running for each of a changing set of named tasks.
type Supervisor[T any] struct {
	work       func(context.Context, T)
	goroutines sync.WaitGroup
	mu         sync.Mutex
	states     map[string]*taskState[T]
}

type taskState[T any] struct {
	task    T
	stop    context.CancelFunc
	stopped bool
	done    chan struct{}
}

// NewSupervisor returns a supervisor that calls work for each task, until its context ends.
func NewSupervisor[T any](work func(context.Context, T)) *Supervisor[T] {
	return &Supervisor[T]{work: work, states: map[string]*taskState[T]{}}
}

// Assign stops the tasks that are gone or changed, and starts those that are new or changed. It
// waits for none of them, but a name is never run twice at once.
func (c *Supervisor[T]) Assign(ctx context.Context, tasks map[string]T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, old := range c.states {
		if task, assigned := tasks[name]; !assigned || !reflect.DeepEqual(task, old.task) {
			old.stop()
			old.stopped = true
		}
	}
	for name, task := range tasks {
		if old := c.states[name]; old == nil || old.stopped {
			c.start(ctx, name, task, old)
		}
	}
}

func (c *Supervisor[T]) start(ctx context.Context, name string, task T, old *taskState[T]) {
	ctx, stop := context.WithCancel(ctx)
	started := &taskState[T]{task: task, stop: stop, done: make(chan struct{})}
	c.states[name] = started
	c.goroutines.Go(func() {
		defer close(started.done)
		if old != nil {
			<-old.done
		}
		c.work(ctx, task)
		<-ctx.Done()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.states[name] == started {
			delete(c.states, name)
		}
	})
}

// Stop ends all tasks and waits for them.
func (c *Supervisor[T]) Stop() {
	c.Assign(context.Background(), nil)
	c.goroutines.Wait()
}
