package aesplugin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
)

const (
	name       = "cipher-aes-db.yaml"
	dataKey    = "MGMzY2VmYTQ3Y2Y3MTY1MjE5MWZhNzIwOWU0ZjBlY2I="
	ciphertext = "2e69693eecfea529155818c5c9849eacb24108b461d08d5ffe5d532679be546a"
)

func TestTheBytesAreThoseThatThePluginMade(t *testing.T) {
	for _, made := range []struct{ key, text, stored string }{
		{dataKey, "password: 密码\r\n", ciphertext},
		{"Y2FhNWJiN2ZkODk4MTM0OTk4YmQ1ZDU3Y2Q2NTNiZmU=", "sixteen bytes ok", "e52cc15ac33e0efc63dec36fd84a5c14671171c54ef706800c4cf4fccb59dbaa"},
	} {
		stored, ok := aesplugin.Encrypt(name, made.key, []byte(made.text))
		require.True(t, ok)
		require.Equal(t, made.stored, string(stored))
		text, ok := aesplugin.Decrypt(name, made.key, stored)
		require.True(t, ok)
		require.Equal(t, made.text, string(text))
	}
}

func TestWhatThePluginDidNotMakeStaysAsItIs(t *testing.T) {
	for why, c := range map[string][3]string{
		"another plug-in": {"cipher-aes256-db.yaml", dataKey, ciphertext},
		"no prefix":       {"aes-db.yaml", dataKey, ciphertext},
		"no key":          {name, "", ciphertext},
		"a wrapped key":   {name, "a2V5", ciphertext},
		"another key":     {name, "Y2FhNWJiN2ZkODk4MTM0OTk4YmQ1ZDU3Y2Q2NTNiZmU=", ciphertext},
		"cut short":       {name, dataKey, ciphertext[:40]},
		"text":            {name, dataKey, "password: 1"},
		"nothing":         {name, dataKey, ""},
	} {
		text, ok := aesplugin.Decrypt(c[0], c[1], []byte(c[2]))
		require.False(t, ok, why)
		require.Equal(t, c[2], string(text), why)
	}
}

func FuzzDecryptUndoesEncrypt(f *testing.F) {
	f.Add("a")
	f.Add("\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10")
	f.Fuzz(func(t *testing.T, text string) {
		text, key := "a"+string([]rune(text)), aesplugin.NewKey()
		stored, _ := aesplugin.Encrypt(name, key, []byte(text))
		again, _ := aesplugin.Decrypt(name, key, stored)
		require.Equal(t, text, string(again))
	})
}
