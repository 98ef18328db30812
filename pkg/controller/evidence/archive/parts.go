package archive

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

const (
	// maxRanksBytes bounds a list of ranks after compression, and maxRanksJSONBytes before it.
	maxRanksBytes     = 256 << 10
	maxRanksJSONBytes = 16 << 20
)

// rankColumns is ranktable.Holders with one list for each field, because similar values compress well side by side.
type rankColumns struct {
	Pods    []string `json:"pods"`
	Nodes   []string `json:"nodes"`
	Ranks   []int    `json:"ranks"`
	Chips   [][]int  `json:"chips"`
	HostIPs []string `json:"hostIPs,omitempty"`
	// In ChipIPs, "+N" or "-N" is the difference from the IPv4 address before it. Most pods have the same differences.
	ChipIPs [][]string `json:"chipIPs,omitempty"`
}

// SetLog compresses a log into the entry.
func (e *Entry) SetLog(log []byte) { e.Log = compress(log) }

// ReadLog returns the entry's log.
func (e *Entry) ReadLog() ([]byte, error) { return decompress(e.Log, MaxLogBytes) }

// SetRanks compresses a placement into the entry. If that is too large, it leaves out the addresses.
func (e *Entry) SetRanks(placement ranktable.Holders) {
	var columns rankColumns
	for _, holder := range placement {
		columns.Pods = append(columns.Pods, holder.Pod)
		columns.Nodes = append(columns.Nodes, holder.Node)
		columns.Ranks = append(columns.Ranks, holder.Ranks)
		columns.Chips = append(columns.Chips, holder.Chips)
		columns.HostIPs = append(columns.HostIPs, holder.HostIP)
		columns.ChipIPs = append(columns.ChipIPs, toDifferences(holder.ChipIPs))
	}
	if e.Ranks = columns.encode(); e.Ranks != nil {
		return
	}
	columns.HostIPs = nil
	columns.ChipIPs = nil
	if e.Ranks = columns.encode(); e.Ranks == nil {
		e.dropRanks()
	}
}

// encode returns nil if the result is too large.
func (c *rankColumns) encode() []byte {
	text, _ := json.Marshal(c) // It has only numbers and strings.
	if len(text) > maxRanksJSONBytes {
		return nil
	}
	if packed := compress(text); len(packed) <= maxRanksBytes {
		return packed
	}
	return nil
}

// ReadRanks returns the entry's placement.
func (e *Entry) ReadRanks() (ranktable.Holders, error) {
	text, err := decompress(e.Ranks, maxRanksJSONBytes)
	if err != nil {
		return nil, err
	}
	var columns rankColumns
	if err := json.Unmarshal(text, &columns); err != nil {
		return nil, err
	}
	count := len(columns.Pods)
	if len(columns.Nodes) != count || len(columns.Ranks) != count || len(columns.Chips) != count {
		return nil, errors.New("its lists differ in length")
	}
	placement := make(ranktable.Holders, count)
	for i, pod := range columns.Pods {
		holder := ranktable.Holder{Pod: pod, Node: columns.Nodes[i], Ranks: columns.Ranks[i], Chips: columns.Chips[i]}
		if i < len(columns.HostIPs) && i < len(columns.ChipIPs) {
			holder.HostIP = columns.HostIPs[i]
			holder.ChipIPs = fromDifferences(columns.ChipIPs[i])
		}
		placement[i] = holder
	}
	return placement, nil
}

func toDifferences(addresses []string) (items []string) {
	previous := int64(-1)
	for _, item := range addresses {
		current := ipv4Number(item)
		if previous >= 0 && current >= 0 {
			item = fmt.Sprintf("%+d", current-previous)
		}
		items = append(items, item)
		previous = current
	}
	return items
}

func fromDifferences(items []string) (addresses []string) {
	var previous string
	for _, item := range items {
		if difference, err := strconv.ParseInt(item, 10, 64); err == nil && strings.ContainsAny(item, "+-") {
			number := binary.BigEndian.AppendUint32(nil, uint32(ipv4Number(previous)+difference))
			item = netip.AddrFrom4([4]byte(number)).String()
		}
		addresses = append(addresses, item)
		previous = item
	}
	return addresses
}

// ipv4Number returns -1 for text that is not an IPv4 address.
func ipv4Number(text string) int64 {
	address, err := netip.ParseAddr(text)
	if err != nil || !address.Is4() {
		return -1
	}
	return int64(binary.BigEndian.Uint32(address.AsSlice()))
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // A bytes.Buffer never fails.
	_ = writer.Close()
	return packed.Bytes()
}

// decompress has a limit, because anyone who can edit ConfigMaps can edit an archive.
func decompress(packed []byte, maxBytes int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, int64(maxBytes)+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("it has more than %d bytes", maxBytes)
	}
	return data, err
}
