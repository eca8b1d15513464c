package node

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
)

// maxWrite is the most content that one entry of the replicated log holds.
const maxWrite = 32 << 20

// Size is a number of bytes, written like 4096, 64KiB or 10MiB.
type Size int

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt {
		return fmt.Errorf("%q is not a size such as 4096, 64KiB or 10MiB", text)
	}
	*s = Size(bytes)
	return nil
}

// LimitSettings bound what clients can make a node spend. The defaults are far
// above what a large fleet brings, also if all of it shares one address.
type LimitSettings struct {
	MaxConfigSize     Size          `default:"10MiB" help:"Largest content of a config. SDKs receive no more than the default."`
	MaxImportSize     Size          `default:"32MiB" help:"Most content in one import (once unpacked), export, clone or release."`
	MaxImportConfigs  int           `default:"10000" help:"Most configs in one of those."`
	MaxListeners      int           `default:"10000" help:"Most configs that one connection or long poll listens to."`
	MaxMetadataSize   Size          `default:"256KiB" help:"Largest metadata of an instance or a service."`
	MaxBatchInstances int           `default:"20000" help:"Most instances in one request."`
	MaxSubscriptions  int           `default:"100000" help:"Most subscriptions of one connection, and most services that it registers in."`
	MaxConnections    int           `default:"100000" help:"Most gRPC connections to this node, and likewise HTTP connections."`
	MaxRequestRate    int           `default:"500000" help:"Most requests a second from one address to this node."`
	MaxUploadMemory   Size          `default:"256MiB" help:"Most bytes that all large HTTP requests under way may have brought, and likewise all gRPC messages."`
	HeaderTimeout     time.Duration `default:"10s" help:"Time for an HTTP client to finish TLS, and to send a request's headers."`
	BodyTimeout       time.Duration `default:"1m" help:"Time for it to send the whole request."`
	IdleTimeout       time.Duration `default:"2m" help:"Time after which an unused HTTP connection is closed."`
}

func (n *Node) checkLimits() error {
	s := n.settings.LimitSettings
	n.refusals = limit.NewRefusals(n.metrics)
	switch {
	case min(s.MaxConfigSize, s.MaxImportSize, s.MaxMetadataSize, s.MaxUploadMemory) < 1,
		min(s.MaxImportConfigs, s.MaxListeners, s.MaxBatchInstances, s.MaxSubscriptions, s.MaxConnections, s.MaxRequestRate) < 1,
		min(s.HeaderTimeout, s.BodyTimeout, s.IdleTimeout) <= 0:
		return errors.New("every --max-* limit and --*-timeout must be above zero")
	case s.MaxConfigSize > s.MaxImportSize || s.MaxImportSize > maxWrite:
		return fmt.Errorf("--max-config-size cannot be above --max-import-size, nor that above %d MiB", maxWrite>>20)
	}
	return nil
}

func (s LimitSettings) configs() config.Limits {
	return config.Limits{
		ContentBytes: int(s.MaxConfigSize), BatchBytes: int(s.MaxImportSize), BatchConfigs: s.MaxImportConfigs, Listens: s.MaxListeners,
	}
}

func (s LimitSettings) instances() naming.Limits {
	return naming.Limits{MetadataBytes: int(s.MaxMetadataSize), Batch: s.MaxBatchInstances, PerConnection: s.MaxSubscriptions}
}
