package aimx

import "context"

// Pacer is a context that overlaps several reads and keeps them in order. A read that is given
// one tells it when the next may be sent, and asks it before doing more than a quick look.
type Pacer interface {
	context.Context
	// Sent is called when the read starts to wait for a reply.
	Sent()
	// InTurn is called before the read connects, subscribes or looks up what it needs to begin.
	// An error ends the read.
	InTurn() error
}

func sent(ctx context.Context) {
	if p, ok := ctx.(Pacer); ok {
		p.Sent()
	}
}

func inTurn(ctx context.Context) error {
	if p, ok := ctx.(Pacer); ok {
		return p.InTurn()
	}
	return nil
}
