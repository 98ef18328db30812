package ranktable_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

const (
	table10 = `{"status":"completed","version":"1.0","server_count":"2","server_list":[
{"server_id":"a","host_ip":"192.0.2.1","device":[{"device_id":"0","device_ip":"10.0.0.1","rank_id":"0"},{"device_id":"1","device_ip":"10.0.0.2","rank_id":"1"}]},
{"server_id":"b","host_ip":"192.0.2.2","device":[{"device_id":"4","device_ip":"10.0.1.1","rank_id":"2"},{"device_id":"5","device_ip":"10.0.1.2","rank_id":"3"}]}]}`
	table12 = `{"status":"completed","version":"1.2","server_count":"3","server_list":[
{"server_id":"a","device":[{"device_id":"0","device_ip":"10.0.0.1","super_device_id":"7","rank_id":"0"}]},
{"server_id":"b","device":[{"device_id":"0","device_ip":"10.0.1.1","super_device_id":"8","rank_id":"1"}]},
{"server_id":"c","device":[{"device_id":"0","device_ip":"10.0.2.1","super_device_id":"7","rank_id":"2"}]}],"super_pod_list":[
{"super_pod_id":"0","server_list":[{"server_id":"a"},{"server_id":"b"}]},{"super_pod_id":"1","server_list":[{"server_id":"c"}]}]}`
	address20 = `{"addr_type":"IPV4","addr":"10.0.0.2","ports":["0/2"],"plane_id":"0"}`
	table20   = `{"version":"2.0","rank_count":2,"rank_list":[
{"rank_id":0,"local_id":0,"device_id":0,"level_list":[{"net_layer":0,"net_instance_id":"n","net_type":"1DMESH","rank_addr_list":[]},
 {"net_layer":3,"net_instance_id":"C","net_type":"CLOS","rank_addr_list":[{"addr_type":"IPV4","addr":"10.0.0.1","ports":["0/1"]}]}]},
{"rank_id":1,"local_id":1,"device_id":1,"level_list":[{"net_layer":3,"net_instance_id":"C","net_type":"CLOS","rank_addr_list":[` + address20 + `]}]}]}`
)

func TestCheckFindsEachMistakeOnce(t *testing.T) {
	for _, test := range []struct{ table, old, new, want string }{
		{table10, table10, ranktable.Initializing, "error : there is no table here"},
		{table10, table10, "[]", "error : must be an object, not a list"},
		{table10, `"completed"`, `"initializing"`, `error status: is "initializing"`},
		{table10, `"version":"1.0",`, ``, `error : the key "version" is missing`},
		{table10, `"1.0"`, `1.0`, `error version: must be a string: write "1.0"`},
		{table10, `"1.0"`, `"3"`, `error version: "3" is none of the formats`},
		{table10, `"server_count":"2"`, `"server_count":"3"`, "error server_count: is 3, but server_list has 2"},
		{table10, `"rank_id":"3"`, `"rank_id":3`, "error server_list[1].device[1].rank_id: must be a string"},
		{table10, `"rank_id":"3"`, `"rank_id":"4"`, "error server_list[1].device[1].rank_id: is 4, but the 4 ranks"},
		{table10, `"rank_id":"3"`, `"rank_id":"0"`, "error server_list[1].device[1].rank_id: must be unique, but is the same as server_list[0].device[0].rank_id"},
		{table10, `"rank_id":"3"`, `"rank_id":"-3"`, `error server_list[1].device[1].rank_id: "-3" is not a whole number`},
		{table10, `"rank_id":"3"`, `"rankId":"3"`, `error server_list[1].device[1].rankId: the key must be spelled "rank_id"`},
		{table10, `"b"`, `"a"`, "error server_list[1].server_id: must be unique"},
		{table10, `"b"`, `""`, "error server_list[1].server_id: must be 1 to 127 bytes"},
		{table10, `"b"`, `"` + strings.Repeat("b", 65) + `"`, "warning server_list[1].server_id: is over 64 bytes"},
		{table10, "192.0.2.2", "2001:db8::2", "error server_list[1].host_ip: 192.0.2.1 and 2001:db8::2 mix"},
		{table10, "10.0.1.2", "2001:db8::2", "error server_list[1].device[1].device_ip: 10.0.0.1 and 2001:db8::2 mix"},
		{table10, "10.0.1.2", "-1", `error server_list[1].device[1].device_ip: "-1" is not an IP`},
		{table10, "10.0.1.2", "10.0.0.1", "error server_list[1].device[1].device_ip: must be unique"},
		{table10, "10.0.1.2", "", "warning server_list[1].device[1]: this is the first chip without a device_ip"},
		{table10, `"5"`, `"4"`, "error server_list[1].device[1].device_id: must be unique"},
		{table10, `"5"`, `"16"`, "warning server_list[1].device[1].device_id: is above 15"},
		{table10, `,{"device_id":"5","device_ip":"10.0.1.2","rank_id":"3"}`, ``, "warning server_list[1].device: has 1 chips and the first server has 2"},
		{table12, `"8"`, `"7"`, "error server_list[1].device[0].super_device_id: must be unique"},
		{table12, `"8"`, `"4294967295"`, `error server_list[1].device[0].super_device_id: "4294967295" is not`},
		{table12, `,{"server_id":"b"}`, ``, `error server_list[1].server_id: "b" is in no super pod`},
		{table12, `{"server_id":"c"}`, `{"server_id":"c"},{"server_id":"d"}`, `error super_pod_list[1].server_list[1].server_id: "d" is not in`},
		{table12, `{"server_id":"c"}`, `{"server_id":"c"},{"server_id":"a"}`, "error super_pod_list[1].server_list[1].server_id: must be unique"},
		{table12, `"super_pod_id":"1"`, `"super_pod_id":"0"`, "error super_pod_list[1].super_pod_id: must be unique"},
		{table12, `{"server_id":"c"}`, `{"server_id":"c"},null`, "error super_pod_list[1].server_list[1]: must be an object, not null"},
		{table12, `"1.2"`, `"1.0"`, "warning super_pod_list: is not part of format 1.0"},
		{table20, `"rank_id":1`, `"rank_id":"1"`, "error rank_list[1].rank_id: must be a number"},
		{table20, `"rank_count":2`, `"rank_count":1`, "error rank_count: is 1, but rank_list has 2"},
		{table20, `"local_id":1`, `"local_id":64`, "warning rank_list[1].local_id: earlier editions"},
		{table20, `"net_layer":0`, `"net_layer":5`, "error rank_list[0].level_list[1]: the rank reports the net_layer 3; layers must rise"},
		{table20, "1DMESH", "MESH", `error rank_list[0].level_list[0]: the rank reports at layer 0 the unknown net_type "MESH"`},
		{table20, "10.0.0.2", "::2", `error rank_list[1].level_list[0].rank_addr_list[0]: the rank reports the address "::2"`},
		{table20, address20, ``, "error rank_list[1].level_list[0].rank_addr_list: has 0 addresses, but rank_list[0].level_list[1].rank_addr_list has 1"},
	} {
		t.Run(test.want, func(t *testing.T) {
			require.Empty(t, ranktable.Check([]byte(test.table)).Findings)
			verdict := ranktable.Check([]byte(strings.Replace(test.table, test.old, test.new, 1)))
			require.Len(t, verdict.Findings, 1)
			f := verdict.Findings[0]
			assert.Contains(t, fmt.Sprintf("%s %s: %s", f.Severity, f.Path, f.Message), test.want)
			assert.Equal(t, strings.HasPrefix(test.want, "warning"), verdict.Valid)
		})
	}
}

func TestCheckGoesOnAfterAMistake(t *testing.T) {
	sloppy := "\uFEFF" + strings.NewReplacer("\n", "\r\n", `"rank_id":"2"`, `"rank_id":1,`).Replace(table10)
	var got []string
	for _, f := range ranktable.Check([]byte(sloppy)).Findings {
		got = append(got, fmt.Sprintf("%d:%d %.16s", f.Line, f.Column, f.Message))
	}
	assert.Equal(t, []string{"1:1 the file starts ", "3:100 must be a string", "3:100 must be unique, ", "3:101 JSON allows no c"}, got)
}

func TestCheckAcceptsTheTablesOfAscendOperator(t *testing.T) {
	files, err := filepath.Glob("../../test/integration/testdata/conformance/*/hccl.json")
	require.NoError(t, err)
	formats := map[ranktable.Format]bool{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		verdict := ranktable.Check(content)
		assert.True(t, verdict.Valid, "%s: %+v", file, verdict.Findings)
		formats[verdict.Format] = true
	}
	assert.Len(t, formats, 3)
}
