package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
)

func TestPayloadHasNacosFieldNumbers(t *testing.T) {
	encoded, err := Codec{}.Marshal(&Payload{
		Type: "T", Headers: map[string]string{"k": "v"}, ClientIP: "i", Body: []byte("{"), Rest: [][]byte{[]byte("}")},
	})
	require.NoError(t, err)
	require.Equal(t, "\x12\x0e"+"\x1a\x01T"+"\x3a\x06\x0a\x01k\x12\x01v"+"\x42\x01i"+"\x1a\x04\x12\x02{}", string(encoded.Materialize()))

	var p Payload
	require.NoError(t, Codec{}.Unmarshal(encoded, &p))
	require.Equal(t, Payload{Type: "T", Headers: map[string]string{"k": "v"}, ClientIP: "i", Body: []byte("{}")}, p)
	require.Equal(t, "v", p.Header("K"))
}

// FuzzPayload checks that whatever decodes survives a further round trip.
func FuzzPayload(f *testing.F) {
	f.Add([]byte("\x12\x0e\x1a\x01T\x3a\x06\x0a\x01k\x12\x01v\x42\x01i\x1a\x04\x12\x02{}"))
	f.Add([]byte("\x08\x01\x12\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Payload
		if (Codec{}).Unmarshal(mem.BufferSlice{mem.SliceBuffer(data)}, &first) != nil {
			return
		}
		encoded, err := Codec{}.Marshal(&first)
		require.NoError(t, err)
		require.NoError(t, Codec{}.Unmarshal(encoded, &second))
		require.Equal(t, string(first.Body), string(second.Body))
		first.Body, second.Body = nil, nil
		require.Equal(t, first, second)
	})
}

func TestAbsentInstanceFieldsGetNacosDefaults(t *testing.T) {
	var request InstanceRequest
	require.NoError(t, Unmarshal([]byte(`{"instances":[
		{"ip":"127.0.0.1","port":1,"metadata":null,"unknown":[1]},
		{"weight":0,"healthy":false,"metadata":{"n":1.5,"b":true,"s":"x","none":null}}]}`), &request))
	require.Equal(t, NewInstance("127.0.0.1", 1), request.Instances[0])
	require.Zero(t, request.Instances[1].Weight)
	require.False(t, request.Instances[1].Healthy)
	require.Equal(t, StringMap{"n": "1.5", "b": "true", "s": "x"}, request.Instances[1].Metadata)
}

func TestEmptyAbilityTableIsNotAbsent(t *testing.T) {
	var absent, empty ConnectionSetupRequest
	require.NoError(t, Unmarshal([]byte(`{}`), &absent))
	require.NoError(t, Unmarshal([]byte(`{"abilityTable":{}}`), &empty))
	require.Nil(t, absent.AbilityTable)
	require.NotNil(t, empty.AbilityTable)
}
