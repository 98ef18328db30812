package ranktable

import (
	"encoding/json"
	"slices"
)

// document is the content of a hccl.json.
type document interface {
	// encode returns what json.Marshal would.
	encode() []byte
}

// marshal is for strings, numbers, and lists and structs of them, which always encode.
func marshal(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

func (d document20) encode() []byte { return marshal(d) }

// Formats 1.0 and 1.2 are written out by hand, because reflection over every chip would be the
// largest part of the time from a job's last annotation to its table.

func (d document10) encode() []byte { return d.fields(0).raw("}") }

func (d document12) encode() []byte {
	superPods := marshal(d.SuperPods)
	return append(d.fields(len(superPods)).raw(`,"super_pod_list":`), superPods...).raw("}")
}

// fields leaves the object open, with room for more.
func (d document10) fields(room int) jsonText {
	text := jsonText(nil).field(`{"status":`, string(d.Status)).raw(`,"server_list":[`)
	text = slices.Grow(text, d.likelySize()+room)
	for i, server := range d.Servers {
		text = server.appendTo(text.commaBefore(i))
	}
	return text.field(`],"server_count":`, d.ServerCount).field(`,"version":`, string(d.Version))
}

// likelySize goes by the last server, which has the longest ranks.
func (d document10) likelySize() int {
	last, devices := d.Servers[len(d.Servers)-1], 0
	for _, server := range d.Servers {
		devices += len(server.Devices)
	}
	return (len(last.appendTo(nil))/len(last.Devices) + 2) * devices
}

func (s server10) appendTo(text jsonText) jsonText {
	text = text.raw(`{"device":[`)
	for i, device := range s.Devices {
		text = text.commaBefore(i).field(`{"device_id":`, device.ID).field(`,"device_ip":`, device.IP).
			optional(`,"super_device_id":`, device.SuperDeviceID).field(`,"rank_id":`, device.Rank).raw("}")
	}
	return text.raw("]").optional(`,"hardware_type":`, s.HardwareType).field(`,"server_id":`, s.ID).
		optional(`,"host_ip":`, s.HostIP).field(`,"container_ip":`, s.ContainerIP).raw("}")
}

// jsonText grows as by append.
type jsonText []byte

func (t jsonText) raw(syntax string) jsonText { return append(t, syntax...) }

func (t jsonText) commaBefore(element int) jsonText {
	if element == 0 {
		return t
	}
	return append(t, ',')
}

// field leaves any value but a number, a name or an address to the library, which may escape it.
func (t jsonText) field(key, value string) jsonText {
	for _, c := range []byte(value) {
		if plain := '-' <= c && c <= ':' || 'a' <= c && c <= 'z'; !plain {
			return append(t.raw(key), marshal(value)...)
		}
	}
	return t.raw(key).raw(`"`).raw(value).raw(`"`)
}

func (t jsonText) optional(key, value string) jsonText {
	if value == "" {
		return t
	}
	return t.field(key, value)
}
