//go:build aimdb

package rig

// WithReal is whether this build tests against AimDB itself.
const WithReal = true
