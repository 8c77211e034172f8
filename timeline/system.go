package timeline

// System is a family of servers.
type System string

// The systems that the parsers know.
const (
	XDCR       System = "xdcr"
	OpenSearch System = "opensearch"
	Tarantool  System = "tarantool"
	Vshard     System = "vshard" // runs on Tarantool, so its nodes and streams are Tarantool's
)

// CollectedAs returns the system whose collect script gathers this one's evidence. It is empty if none does.
func (s System) CollectedAs() System {
	return map[System]System{XDCR: XDCR, OpenSearch: OpenSearch, Tarantool: Tarantool, Vshard: Tarantool}[s]
}
