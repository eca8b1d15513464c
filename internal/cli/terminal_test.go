package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOtherPeoplesTextCannotControlTheTerminal(t *testing.T) {
	const hostile, shown = "订单\x1b[2J\n\t\u009b\u202e", `订单\x1b[2J\n\t\u009b\u202e`
	var out bytes.Buffer
	term := &terminal{out: &out, err: &out}
	term.printf("%s %3d", hostile, 7)
	term.warnf("%v", errors.New(hostile))
	term.table("A\tB", [][]any{{"", hostile}})
	require.Equal(t, shown+"   7\nrollcall: "+shown+"\nA  B\n-  "+shown+"\n", out.String())

	out.Reset()
	term.json(hostile)
	require.Equal(t, `"订单\u001b[2J\n\t\u009b\u202e"`+"\n", out.String())
	var back string
	require.NoError(t, json.Unmarshal(out.Bytes(), &back))
	require.Equal(t, hostile, back)
}
