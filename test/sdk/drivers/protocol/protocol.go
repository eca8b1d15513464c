// Package protocol defines how a test talks to a driver, the small program that
// puts one SDK under its control, and serves that protocol for the Go drivers.
//
// A driver writes "ready" when it has made its clients. Then it reads commands
// from standard input, one a line, as words parted by spaces, and answers each
// with "ok [VALUE]" or "error MESSAGE":
//
//	publish DATA_ID CONTENT
//	get DATA_ID                   VALUE is the content, or missing if there is none
//	listen DATA_ID
//	register SERVICE IP PORT
//	deregister SERVICE IP PORT
//	subscribe SERVICE
//
// In between, it writes a line whenever the SDK calls a listener:
//
//	config DATA_ID [CONTENT]
//	instances SERVICE [IP:PORT]...     the healthy ones
//
// It keeps the SDK's files in its working directory and takes its settings
// from the environment. All but the first may be empty:
//
//	DRIVER_SERVERS                     IP:PORT,...
//	DRIVER_USERNAME, DRIVER_PASSWORD
//	DRIVER_CA                          a PEM file to trust; turns TLS on
//	DRIVER_TAG                         the client's Vipserver-Tag
package protocol

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// Group is the group of every config and service.
const Group = "DEFAULT_GROUP"

// An SDK carries out the commands.
type SDK interface {
	Publish(dataID, content string) (bool, error)
	Get(dataID string) (string, error)
	Listen(dataID string) error
	Register(service, ip string, port uint64) (bool, error)
	Deregister(service, ip string, port uint64) (bool, error)
	Subscribe(service string) error
}

// out writes whole lines, from any goroutine.
var out = log.New(os.Stdout, "", 0)

// Say writes one line to the test.
func Say(words ...string) { out.Println(strings.Join(words, " ")) }

// Servers returns DRIVER_SERVERS.
func Servers() []netip.AddrPort {
	var servers []netip.AddrPort
	for addr := range strings.SplitSeq(os.Getenv("DRIVER_SERVERS"), ",") {
		servers = append(servers, netip.MustParseAddrPort(addr))
	}
	return servers
}

// Scheme returns that of the servers' HTTP API.
func Scheme() string {
	if os.Getenv("DRIVER_CA") != "" {
		return "https"
	}
	return "http"
}

// Serve carries out commands until standard input ends.
func Serve(sdk SDK) {
	Say("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Fields(lines.Text())
		if value, err := run(sdk, words[0], words[1:]); err != nil {
			Say("error", strconv.Quote(err.Error()))
		} else {
			Say("ok", value)
		}
	}
}

func run(sdk SDK, command string, args []string) (string, error) {
	switch command {
	case "publish":
		return "", accepted(sdk.Publish(args[0], args[1]))
	case "get":
		return sdk.Get(args[0])
	case "listen":
		return "", sdk.Listen(args[0])
	case "register":
		return "", onInstance(sdk.Register, args)
	case "deregister":
		return "", onInstance(sdk.Deregister, args)
	case "subscribe":
		return "", sdk.Subscribe(args[0])
	default:
		return "", fmt.Errorf("unknown command %q", command)
	}
}

func onInstance(call func(service, ip string, port uint64) (bool, error), args []string) error {
	port, err := strconv.ParseUint(args[2], 10, 16)
	if err != nil {
		return err
	}
	return accepted(call(args[0], args[1], port))
}

func accepted(done bool, err error) error {
	if err == nil && !done {
		return errors.New("the SDK returned false")
	}
	return err
}
