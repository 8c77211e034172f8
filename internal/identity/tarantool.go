package identity

import "github.com/replforensics/replforensics/timeline"

var tarantoolResolver = resolver{
	system: timeline.Tarantool,
	nodes:  func([]*timeline.Stream) []*timeline.Node { return nil },
}
