package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const errNoTables = unsupportedError("the API serves no tables; give --ranktable-dir")

func (s *cluster) hasTables() bool { return s.servesTables || s.tableDir != "" }

// readTable returns a job's hccl.json, or nothing if there is no file yet. From the API it comes
// through kube-apiserver, gzipped.
func (ns *testNamespace) readTable(ctx context.Context, job string) ([]byte, error) {
	if ns.tableDir == "" {
		request := ns.ascend.MindxdlV1().RESTClient().Get().Namespace(ns.namespace).Resource(jobResource.Resource)
		return request.Name(job).SubResource("hccl").DoRaw(ctx)
	}
	table, err := os.ReadFile(filepath.Join(ns.tableDir, ns.namespace+"."+job, "hccl.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return table, err
}

// awaitTable waits until a job's table is completed and has a node in it.
func (ns *testNamespace) awaitTable(ctx context.Context, job string, with node, interval time.Duration) error {
	return poll(ctx, interval, func() (bool, error) {
		table, err := ns.readTable(ctx, job)
		return isCompleted(table, with), err
	})
}

// isCompleted does not parse, which would take longer than what is measured. It counts braces because
// a file that is rewritten in place can be read cut short.
func isCompleted(table []byte, with node) bool {
	return bytes.Contains(table, []byte(`"completed"`)) &&
		bytes.Contains(table, []byte(strconv.Quote(with.chipAddress(0)))) &&
		bytes.Count(table, []byte("{")) == bytes.Count(table, []byte("}"))
}
