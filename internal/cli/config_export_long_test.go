//go:build long

package cli_test

import "testing"

func TestANamespaceOf100000ConfigsComesBack(t *testing.T) { requireRoundTrip(t, 100_000) }
