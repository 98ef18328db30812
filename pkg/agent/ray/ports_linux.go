package ray

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

// clientPort is the default port of Ray Client's server.
const clientPort = 10001

// workerPorts returns the range of ports for Ray's worker processes. Ray refuses a range that has another of its ports.
//
// A raylet hands out ports from the start of the range. So the start is random, or the pods on one host's network would
// race for the same ports. The kernel must not choose, because its range includes HCCL's ports from 60000 on.
func workerPorts(taken ...int) (first, last int) {
	const size = 10000
	first = 10002
	last = 19999
	for slices.ContainsFunc(taken, func(port int) bool { return first <= port && port <= last }) {
		first += size
		last += size
	}
	return first + rand.IntN(size/2), last
}

// closePorts keeps two of Ray's servers from listening, and returns the port to give the dashboard agent.
//
// That agent and the server of Ray Client run any code that they are sent. No flag turns them off, or keeps them on
// loopback. But Ray works without them if their ports are in use.
func (n *node) closePorts() (agentPort int, err error) {
	opensClient := func(flag string) bool { return strings.HasPrefix(flag, "--ray-client-server-port") }
	// The port must be the default, because an image without Ray Client refuses that flag.
	if n.isLeader() && !slices.ContainsFunc(n.startFlags, opensClient) && n.port != clientPort {
		if _, err := occupyPort(n.podIP, clientPort); err != nil && !errors.Is(err, syscall.EADDRINUSE) {
			return 0, err
		}
	}
	if n.dashboardPort != 0 {
		return 0, nil // Ray then chooses a free port. Its default would clash between pods on the host network.
	}
	return occupyPort(n.podIP, 0)
}

// occupyPort binds a port until this process ends, and does not listen on it. For 0, the kernel chooses the port.
func occupyPort(ip string, port int) (int, error) {
	address := netip.MustParseAddr(ip)
	family := syscall.AF_INET6
	var local syscall.Sockaddr = &syscall.SockaddrInet6{Port: port, Addr: address.As16()}
	if address.Is4() {
		family = syscall.AF_INET
		local = &syscall.SockaddrInet4{Port: port, Addr: address.As4()}
	}
	socket, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := syscall.Bind(socket, local); err != nil {
		return 0, errors.Join(err, syscall.Close(socket))
	}
	bound, err := syscall.Getsockname(socket)
	switch bound := bound.(type) {
	case *syscall.SockaddrInet4:
		return bound.Port, nil
	case *syscall.SockaddrInet6:
		return bound.Port, nil
	}
	return 0, err
}
