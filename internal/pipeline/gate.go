package pipeline

import "sync"

// gate keeps work back until it is opened, and then starts it in order. A nil gate is open.
type gate struct {
	mu      sync.Mutex
	isOpen  bool
	waiting []func()
}

// pass runs start now, or when the gate opens. start must not block.
func (g *gate) pass(start func()) {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !g.isOpen {
			g.waiting = append(g.waiting, start)
			return
		}
	}
	start()
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, start := range g.waiting {
		start()
	}
	g.isOpen, g.waiting = true, nil
}
