//go:build !linux

package rig

func (p *Process) pause() (resume func()) { panic("the real rigs need Linux") }
