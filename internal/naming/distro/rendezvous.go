package distro

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// Rendezvous picks the node that is responsible for key. When a node comes or
// goes, only the keys that it wins move.
func Rendezvous(nodes []peer.ID, key string) peer.ID {
	if len(nodes) == 1 {
		return nodes[0]
	}
	var winner peer.ID
	var best uint64
	for _, node := range nodes {
		sum := sha256.Sum256([]byte(string(node) + "\x00" + key))
		if score := binary.BigEndian.Uint64(sum[:]); score >= best {
			winner, best = node, score
		}
	}
	return winner
}
