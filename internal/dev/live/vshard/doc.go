// Package vshard runs random fault schedules on live vshard clusters, and holds
// the analysis against what the clients and the servers saw.
//
// It needs tarantool, and in VSHARD_DIR one or more checkouts of
// https://github.com/tarantool/vshard, separated as in PATH:
//
//	VSHARD_DIR=vshard-0.1.19:vshard-0.1.34 go test -tags live ./internal/dev/live/vshard -schedules 500 -parallel 8
//
// -keep records each schedule's files and truth, and TestLiveRecorded judges them again without servers.
// -splits makes the schedules harsher.
package vshard
