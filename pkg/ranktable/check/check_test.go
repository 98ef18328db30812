package check_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

const (
	table10 = `{"status":"completed","version":"1.0","server_count":"2","server_list":[
{"server_id":"a","host_ip":"192.0.2.1","device":[{"device_id":"0","device_ip":"10.0.0.1","rank_id":"0"},` +
		`{"device_id":"1","device_ip":"10.0.0.2","rank_id":"1"}]},
{"server_id":"b","host_ip":"192.0.2.2","device":[{"device_id":"4","device_ip":"10.0.1.1","rank_id":"2"},` +
		`{"device_id":"5","device_ip":"10.0.1.2","rank_id":"3"}]}]}`
	table12 = `{"status":"completed","version":"1.2","server_count":"3","server_list":[
{"server_id":"a","device":[{"device_id":"0","device_ip":"10.0.0.1","super_device_id":"7","rank_id":"0"}]},
{"server_id":"b","device":[{"device_id":"0","device_ip":"10.0.1.1","super_device_id":"8","rank_id":"1"}]},
{"server_id":"c","device":[{"device_id":"0","device_ip":"10.0.2.1","super_device_id":"7","rank_id":"2"}]}
],"super_pod_list":[
{"super_pod_id":"0","server_list":[{"server_id":"a"},{"server_id":"b"}]},
{"super_pod_id":"1","server_list":[{"server_id":"c"}]}]}`
	pods = `{"status":"completed","group_count":"1","group_list":[
{"group_name":"","device_count":"3","instance_count":"3","instance_list":[
{"pod_name":"p","server_id":"a","devices":[{"device_id":"0","device_ip":"10.0.0.1"}]},
{"pod_name":"q","server_id":"a","devices":[{"device_id":"1","device_ip":"10.0.0.2"}]},
{"pod_name":"r","server_id":"a","devices":[{"device_id":"2","device_ip":"10.0.0.3"}]}]}]}`
	lab = `{"status":"completed","deploy_mode":"lab","para_plane_nic_location":"device","group_count":"1","group_list":[
{"group_name":"g","device_num":"2","server_num":"2","instance_count":"2","instance_list":[
{"rank_id":"0","server_id":"a","devices":[{"device_id":"0","device_ip":"10.0.0.1"}]},
{"rank_id":"1","server_id":"b","devices":[{"device_id":"0","device_ip":"10.0.1.1"}]}]}]}`
	lastRank  = `"rank_id":"3"`
	lastChip  = "server_list[1].device[1]"
	instances = "group_list[0].instance_list"

	address20 = `{"addr_type":"IPV4","addr":"10.0.0.2","ports":["0/2"],"plane_id":"0"}`
	table20   = `{"version":"2.0","rank_count":2,"rank_list":[
{"rank_id":0,"local_id":0,"device_id":0,"level_list":[
 {"net_layer":0,"net_instance_id":"n","net_type":"1DMESH","rank_addr_list":[]},
 {"net_layer":3,"net_instance_id":"C","net_type":"CLOS","rank_addr_list":[
  {"addr_type":"IPV4","addr":"10.0.0.1","ports":["0/1"]}]}]},
{"rank_id":1,"local_id":1,"device_id":1,"level_list":[
 {"net_layer":3,"net_instance_id":"C","net_type":"CLOS","rank_addr_list":[` + address20 + `]}]}]}`
)

func TestFileFindsEachMistakeOnce(t *testing.T) {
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
		{
			table10, `"rank_id":"3"`, `"rank_id":"0"`,
			"error server_list[1].device[1].rank_id: must be unique, " +
				"but is the same as server_list[0].device[0].rank_id",
		},
		{
			table10, `"rank_id":"3"`, `"rank_id":"-3"`,
			`error server_list[1].device[1].rank_id: "-3" is not a whole number`,
		},
		{
			table10, `"rank_id":"3"`, `"rankId":"3"`,
			`error server_list[1].device[1].rankId: the key must be spelled "rank_id"`,
		},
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
		{
			table10, `,{"device_id":"5","device_ip":"10.0.1.2","rank_id":"3"}`, ``,
			"warning server_list[1].device: has 1 chips and the first server has 2",
		},
		{table12, `"8"`, `"7"`, "error server_list[1].device[0].super_device_id: must be unique"},
		{table12, `"8"`, `"4294967295"`, `error server_list[1].device[0].super_device_id: "4294967295" is not`},
		{table12, `,{"server_id":"b"}`, ``, `error server_list[1].server_id: "b" is in no super pod`},
		{
			table12, `{"server_id":"c"}`, `{"server_id":"c"},{"server_id":"d"}`,
			`error super_pod_list[1].server_list[1].server_id: "d" is not in`,
		},
		{
			table12, `{"server_id":"c"}`, `{"server_id":"c"},{"server_id":"a"}`,
			"error super_pod_list[1].server_list[1].server_id: must be unique",
		},
		{table12, `"super_pod_id":"1"`, `"super_pod_id":"0"`, "error super_pod_list[1].super_pod_id: must be unique"},
		{
			table12, `{"server_id":"c"}`, `{"server_id":"c"},null`,
			"error super_pod_list[1].server_list[1]: must be an object, not null",
		},
		{table12, `"1.2"`, `"1.0"`, "warning super_pod_list: is not part of format 1.0"},
		{table10, `"server_count":"2"`, `"server_count":2`, "error server_count: must be a string"},
		{
			table10, `"server_count"`, `"serverCount"`,
			`warning serverCount: is ignored, because the key must be spelled`,
		},
		{table10, lastRank, lastRank + `,"device_port":16667`, "error " + lastChip + ".device_port: must be a string"},
		{table10, lastRank, lastRank + `,"device_port":"0"`, "error " + lastChip + ".device_port: is 0, but a port"},
		{
			table10, lastRank, lastRank + `,"host_port":"70000"`,
			"error " + lastChip + ".host_port: is 70000, but a port",
		},
		{table10, lastRank, lastRank + `,"host_port":""`, "error " + lastChip + `.host_port: "" is not a whole number`},
		{
			table10, lastRank, lastRank + `,"device_vnic_port":"65536"`,
			"error " + lastChip + ".device_vnic_port: is 65536",
		},
		{table10, lastRank, lastRank + `,"backup_device_port":"-1"`, "error " + lastChip + `.backup_device_port: "-1"`},
		{
			table10, lastRank, lastRank + `,"backup_device_ip":"10.0.1"`,
			"error " + lastChip + `.backup_device_ip: "10.0.1"`,
		},
		{
			table10, lastRank, lastRank + `,"backup_device_ip":"10.0.1.2"`,
			"error " + lastChip + ".backup_device_ip: is the chip's own",
		},
		{table10, lastRank, lastRank + `,"net_protocol":1`, "error " + lastChip + ".net_protocol: must be a string"},
		{table10, `"10.0.1.2"`, `null`, "error " + lastChip + ".device_ip: must be a string, not null"},
		{table10, "10.0.1.2", "10.0.1.2,10.0.1.3", "error " + lastChip + ".device_ip: has 2 addresses, but"},
		{table10, "10.0.0.1", "2001:db8::2", "error server_list[0].device[0].device_ip: 10.0.0.2 and 2001:db8::2 mix"},
		{table12, `"super_device_id":"8",`, ``, `error server_list[1].device[0]: the key "super_device_id" is missing`},
		{table12, `"super_pod_id":"1"`, `"super_pod_id":""`, "error super_pod_list[1].super_pod_id: must be 1 to 127"},
		{pods, `"completed"`, `"initializing"`, `error status: is "initializing"`},
		{
			pods, `"group_count":"1"`, `"group_count":"1","version":"1.0"`,
			"error version: a table with a group_list has no",
		},
		{pods, `"group_count":"1"`, `"group_count":"2"`, "error group_count: is 2, but group_list has 1"},
		{
			pods, `"device_count":"3"`, `"device_count":"4"`,
			"error group_list[0].device_count: is 4, but the group has 3",
		},
		{pods, `"instance_count":"3"`, `"instance_count":"2"`, "error group_list[0].instance_count: is 2"},
		{pods, `"r"`, `"p"`, "error " + instances + "[2].pod_name: must be unique"},
		{pods, `"device_id":"2"`, `"device_id":"0"`, "error " + instances + "[2].devices[0].device_id: must be unique"},
		{pods, `"device_id":"2"`, `"device_id":"16"`, "error " + instances + "[2].devices[0].device_id: is above 7"},
		{pods, "10.0.0.3", "10.0.0.1", "error " + instances + "[2].devices[0].device_ip: must be unique"},
		{pods, `,"device_ip":"10.0.0.3"`, ``, "error " + instances + `[2].devices[0]: the key "device_ip" is missing`},
		{lab, `"rank_id":"1"`, `"rank_id":"2"`, "error " + instances + "[1].rank_id: is 2, but the 2 ranks"},
		{lab, `"device","group`, `"host","group`, `error para_plane_nic_location: must be "device"`},
		{
			table20, `"rank_id":1`, `"rank_id":1,"device_port":"16667"`,
			"error rank_list[1].device_port: must be a number",
		},
		{table20, `"rank_id":1`, `"rank_id":1,"host_port":70000`, "error rank_list[1].host_port: is 70000"},
		{table20, `"rank_count":2`, `"rank_count":2,"detour":"yes"`, `error detour: is "yes"`},
		{table20, `"rank_id":1`, `"rank_id":"1"`, "error rank_list[1].rank_id: must be a number"},
		{table20, `"rank_count":2`, `"rank_count":1`, "error rank_count: is 1, but rank_list has 2"},
		{table20, `"local_id":1`, `"local_id":64`, "warning rank_list[1].local_id: earlier editions"},
		{
			table20, `"net_layer":0`, `"net_layer":5`,
			"error rank_list[0].level_list[1]: the rank reports the net_layer 3; layers must rise",
		},
		{
			table20, "1DMESH", "MESH",
			`error rank_list[0].level_list[0]: the rank reports at layer 0 the unknown net_type "MESH"`,
		},
		{
			table20, "10.0.0.2", "::2",
			`error rank_list[1].level_list[0].rank_addr_list[0]: the rank reports the address "::2"`,
		},
		{
			table20, address20, ``,
			"error rank_list[1].level_list[0].rank_addr_list: has 0 addresses in network \"C\" at layer 3, " +
				"but rank_list[0].level_list[1].rank_addr_list has 1",
		},
	} {
		t.Run(test.want, func(t *testing.T) {
			require.Empty(t, check.File([]byte(test.table)).Findings)
			result := check.File([]byte(strings.Replace(test.table, test.old, test.new, 1)))
			require.Len(t, result.Findings, 1)
			f := result.Findings[0]
			assert.Contains(t, fmt.Sprintf("%s %s: %s", f.Severity, f.Path, f.Message), test.want)
			assert.Equal(t, strings.HasPrefix(test.want, "warning"), result.Valid)
		})
	}
}

func TestFileAcceptsWhatHCCLDoes(t *testing.T) {
	without := func(table, pattern string) string {
		require.Regexp(t, pattern, table)
		return regexp.MustCompile(pattern).ReplaceAllString(table, "")
	}
	noSuperPods := without(table12, `(?s),"super_pod_list".*\]`)
	for name, c := range map[string]struct {
		table  string
		format hccl.Format
		ranks  int
	}{
		"1.0 without server_count":    {without(table10, `"server_count":"2",`), "1.0", 4},
		"1.2 without server_count":    {without(table12, `"server_count":"3",`), "1.2", 3},
		"1.2 without super_pod_list":  {noSuperPods, "1.2", 3},
		"and without super_device_id": {without(noSuperPods, `"super_device_id":"\d",`), "1.2", 3},
		"ports": {
			strings.Replace(table10, lastRank, lastRank+`,"device_port":"16667","host_port":"65535"`, 1), "1.0", 4,
		},
		"a backup address": {
			strings.Replace(table10, lastRank, lastRank+`,"backup_device_ip":"10.0.1.1"`, 1), "1.0", 4,
		},
		"two addresses on each chip": {
			regexp.MustCompile(`"10(\.0\.\d\.\d)"`).ReplaceAllString(table10, `"10$1,11$1"`), "1.0", 4,
		},
		"groups of pods":       {pods, check.FormatGroupList, 3},
		"groups of ranks":      {lab, check.FormatGroupList, 2},
		"2.0 without net_type": {without(table20, `"net_type":"CLOS",`), "2.0", 2},
		"2.0 with a port": {
			strings.Replace(table20, `"rank_id":1`, `"rank_id":1,"device_port":16667`, 1), "2.0", 2,
		},
		"2.0 with a spare chip": {
			strings.Replace(table20, `"local_id":1`, `"local_id":64,"replaced_local_id":1`, 1), "2.0", 2,
		},
	} {
		want := check.Result{Valid: true, Format: c.format, Ranks: c.ranks, Findings: []jsonfile.Finding{}}
		assert.Equal(t, want, check.File([]byte(c.table)), name)
	}
}

func TestFileWantsEveryHostAddressIfRankZeroUsesItsOwn(t *testing.T) {
	table := regexp.MustCompile(`"device_ip":"[^"]*",|"host_ip":"192.0.2.2",`).ReplaceAllString(table10, "")
	findings := check.File([]byte(table)).Findings
	require.Len(t, findings, 2)
	assert.Equal(t, jsonfile.Error, findings[1].Severity)
	assert.Equal(t, "server_list[1]", findings[1].Path)
	assert.Contains(t, findings[1].Message, "needs a host_ip")
}

// Each value in turn is replaced by one of another type. That is an error, and never a panic.
func TestFileRejectsEveryValueOfTheWrongType(t *testing.T) {
	value := regexp.MustCompile(`:("[^"]*"|\d+)|\{[^{}]*\}`)
	for _, table := range []string{table10, table12, table20, pods, lab} {
		for _, match := range value.FindAllStringIndex(table, -1) {
			wrong := "true"
			if table[match[0]] == ':' {
				wrong = ":true"
			}
			if strings.HasSuffix(table[:match[0]], `"deploy_mode"`) {
				continue // HCCL asks only whether this key is there.
			}
			spoiled := table[:match[0]] + wrong + table[match[1]:]
			assert.False(t, check.File([]byte(spoiled)).Valid, spoiled)
		}
	}
}

func TestFileGoesOnAfterAMistake(t *testing.T) {
	sloppy := "\uFEFF" + strings.NewReplacer("\n", "\r\n", `"rank_id":"2"`, `"rank_id":1,`).Replace(table10)
	var got []string
	for _, f := range check.File([]byte(sloppy)).Findings {
		got = append(got, fmt.Sprintf("%d:%d %.16s", f.Line, f.Column, f.Message))
	}
	assert.Equal(t, []string{
		"1:1 the file starts ", "3:100 must be a string", "3:100 must be unique, ", "3:101 JSON allows no c",
	}, got)
}

func TestFileAcceptsTheTablesOfAscendOperator(t *testing.T) {
	files, err := filepath.Glob("../../../test/integration/testdata/conformance/*/hccl.json")
	require.NoError(t, err)
	formats := map[hccl.Format]bool{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		result := check.File(content)
		assert.True(t, result.Valid, "%s: %+v", file, result.Findings)
		formats[result.Format] = true
	}
	assert.Len(t, formats, 3)
}
