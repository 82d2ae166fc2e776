package aimx

import "encoding/json"

// Write is a change that a client is about to ask for.
type Write struct {
	// Method is that of AimX, such as record.set. Key and Value are empty if it has none.
	Method, Key string
	Value       json.RawMessage
}

// Intercept returns a client whose every write goes through around, which makes it by calling send.
func (c Client) Intercept(around func(w Write, send func() error) error) Client {
	c.around = &around
	return c
}

func (c Client) intercepted(w Write, send func() (json.RawMessage, error)) (result json.RawMessage, err error) {
	if c.around == nil {
		return send()
	}
	err = (*c.around)(w, func() (err error) {
		result, err = send()
		return err
	})
	return result, err
}
