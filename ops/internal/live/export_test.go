package live

var DrainIdle = &drainIdle
