//go:build !aimdb

package aimxtest

const withReal = false
