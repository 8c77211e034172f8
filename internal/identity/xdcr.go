package identity

import "github.com/replforensics/replforensics/timeline"

var xdcrResolver = resolver{
	system: timeline.XDCR,
	nodes:  func([]*timeline.Stream) []*timeline.Node { return nil },
}
