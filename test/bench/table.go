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

const errNoTables = impossible("the API serves no tables; give --ranktable-dir")

func (s *site) hasTables() bool { return s.servesTables || s.tableDir != "" }

// readTable returns a job's hccl.json, or nothing if there is no file yet. From the API it comes
// through kube-apiserver, gzipped.
func (st *stage) readTable(ctx context.Context, job string) ([]byte, error) {
	if st.tableDir == "" {
		return st.ascend.MindxdlV1().RESTClient().Get().Namespace(st.namespace).Resource(jobResource.Resource).Name(job).SubResource("hccl").DoRaw(ctx)
	}
	table, err := os.ReadFile(filepath.Join(st.tableDir, st.namespace+"."+job, "hccl.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return table, err
}

// awaitTable waits until a job's table is completed and has a node in it.
func (st *stage) awaitTable(ctx context.Context, job string, with node, interval time.Duration) error {
	return poll(ctx, interval, func() (bool, error) {
		table, err := st.readTable(ctx, job)
		return isCompleted(table, with), err
	})
}

// isCompleted does not parse, which would take longer than what is measured. It counts braces because
// a file that is rewritten in place can be read cut short.
func isCompleted(table []byte, with node) bool {
	return bytes.Contains(table, []byte(`"completed"`)) && bytes.Contains(table, []byte(strconv.Quote(with.chipAddress(0)))) &&
		bytes.Count(table, []byte("{")) == bytes.Count(table, []byte("}"))
}
