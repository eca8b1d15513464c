package cluster

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// peerPortOffset is the distance from a node's HTTP port to its peer port, as
// in Nacos, so that firewall rules carry over.
const peerPortOffset = 1001

// Location is where a node can be reached.
type Location struct {
	// Address is the HTTP address by which operators know the node.
	Address string `json:"address"`
	// PeerAddress is empty for a lone node without a secret.
	PeerAddress string `json:"peerAddress,omitempty"`
}

// parseLocation reads HOST:PORT, or HOST:PORT/PEERPORT for a node whose peer
// port is not at the usual distance.
func parseLocation(text string) (Location, error) {
	address, peerPort, apart := strings.Cut(strings.TrimSpace(text), "/")
	host, port, err := net.SplitHostPort(address)
	number, ok := parsePort(port)
	if err != nil || !ok || host == "" || strings.ContainsAny(host, " \t,") {
		return Location{}, fmt.Errorf("%q is not HOST:PORT or HOST:PORT/PEERPORT", text)
	}
	if unspecified(host) {
		return Location{}, fmt.Errorf("%q names no machine: give an address that the other nodes can dial", text)
	}
	if !apart {
		peerPort = strconv.Itoa(number + peerPortOffset)
	}
	if _, ok := parsePort(peerPort); !ok {
		return Location{}, fmt.Errorf("%q has no valid peer port: give one as HOST:PORT/PEERPORT", text)
	}
	return Location{Address: address, PeerAddress: net.JoinHostPort(host, peerPort)}, nil
}

func parsePort(text string) (port int, ok bool) {
	number, err := strconv.ParseUint(text, 10, 16)
	return int(number), err == nil && number > 0
}

func unspecified(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || (err == nil && ip.IsUnspecified())
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// onHost returns address with its host replaced, or "" for "".
func onHost(address, host string) string {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// machineHost guesses the address by which other machines know this one.
func machineHost() string {
	addresses, _ := net.InterfaceAddrs() // Without them, loopback is the best guess.
	host := "127.0.0.1"
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			host = network.IP.String()
			if network.IP.To4() != nil {
				break
			}
		}
	}
	return host
}

// evidence ranks the ways in which a node learns its own location.
type evidence int

const (
	guessed    evidence = iota // It listens on every address, and picked one.
	called                     // Another node's --peers names it so.
	bound                      // It listens on this address alone.
	listed                     // Its own --peers names it so.
	advertised                 // --advertise says so.
)

// ownLocation is what a node knows of its location before it meets any other.
// peerAddress is where its peer port is bound, if it has one.
func ownLocation(options Options, peerAddress string) (Location, evidence, error) {
	own, rank := Location{Address: options.Address, PeerAddress: peerAddress}, bound
	if options.Advertise != "" {
		given, err := parseLocation(options.Advertise)
		if err != nil {
			return Location{}, 0, fmt.Errorf("--advertise: %w", err)
		}
		switch {
		case peerAddress == "":
			given.PeerAddress = ""
		case options.PeerListen != "" && !strings.Contains(options.Advertise, "/"):
			given.PeerAddress = onHost(peerAddress, hostOf(given.Address))
		}
		return given, advertised, nil
	}
	if unspecified(hostOf(own.Address)) {
		own.Address, rank = onHost(own.Address, machineHost()), guessed
	}
	if unspecified(hostOf(own.PeerAddress)) {
		own.PeerAddress = onHost(own.PeerAddress, hostOf(own.Address))
	}
	return own, rank, nil
}
