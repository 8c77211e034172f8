package detectors

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// InParallel returns what work makes of each item, in their order, using all
// cores. A panic is raised again in the caller, where the driver can catch it.
func InParallel[T, R any](items []T, work func(T) R) []R {
	results := make([]R, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	failures := make(chan any, runtime.GOMAXPROCS(0))
	for range min(len(items), cap(failures)) {
		workers.Go(func() {
			defer func() {
				if failure := recover(); failure != nil {
					failures <- failure
				}
			}()
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				results[i] = work(items[i])
			}
		})
	}
	if workers.Wait(); len(failures) > 0 {
		panic(<-failures)
	}
	return results
}
