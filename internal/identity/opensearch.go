package identity

import "github.com/replforensics/replforensics/timeline"

var openSearchResolver = resolver{
	system: timeline.OpenSearch,
	nodes:  func([]*timeline.Stream) []*timeline.Node { return nil },
}
