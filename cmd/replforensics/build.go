package main

import (
	"cmp"
	"runtime/debug"
)

// buildVersion is the tag or the commit that this program was built from.
func buildVersion() string {
	const unknown = "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, unknown)
	}
	return unknown
}
