package syntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func changedKeys(kind, before, after string) string {
	var all []string
	for _, c := range ChangedKeys(kind, before, after) {
		all = append(all, c.Name+" "+c.From+">"+c.To)
	}
	return strings.Join(all, ", ")
}

func TestChangedKeys(t *testing.T) {
	for _, c := range [][4]string{
		{"yaml", "shop:\n  limit: 10\n  name: a\n", "shop:\n  limit: ten\n", "shop.limit number>text, shop.name text>"},
		{"yaml", "shop:\n  limit: 10\n", "shop.limit: 20.5\nnew: 1\n", ""},
		{"yaml", "a: 1\nb: on\nc: [1]\nd: {e: 1}\nf: 1\ng:\n", "a: '1'\nb: x\nc: 1\nd: 1\nf:\ng: 1\n", "a number>text, b boolean>text, c list>number, d map>number, f number>empty"},
		{"yaml", "a: 1\n", "a: {b: 1}\n", "a number>map"},
		{"yaml", "a: {b: 1, c: [{d: 1}]}\nz: 1\n", "z: 1\n", "a.b number>, a.c list>"},
		{"yaml", "a: 1\n---\nb: 2\n", "b: 2\n---\n---\na: 1\n", ""},
		{"yaml", "a: 1\n---\na: 2\nb: 1\n", "a: x\n---\na: 2\n", "a number>text, b number>"},
		{"yaml", "r:\n- {id: a, n: 1}\n- {id: b}\n- {id: c}\n", "r:\n- {id: b}\n- {id: a, n: 1}\n", ""},
		{"yaml", "r:\n- {id: a}\n- {id: b, n: 1}\n", "r:\n- {id: a}\n- {id: b, n: x}\n", "r[1].n number>text"},
		{"yaml", "b: &b {x: 1, y: 1}\nc: {<<: *b, y: a}\n", "b: &b {x: 1, y: 1}\nc: {x: 1, y: b}\n", ""},
		{"yaml", "b: &b {x: 1}\nc: {<<: [*b]}\n", "b: &b {x: a}\nc: {<<: [*b]}\n", "b.x number>text, c.x number>text"},
		{"yaml", "a: 1\nb: ${B}\n", "a: ${A:1}\nb: 2\n", ""},
		{"yaml", "a: 1\n", "a: b: c\n", "a number>"},
		{"yaml", "a: b: c\n", "a: 1\n", ""},
		{"json", `{"shop": {"limit": 10, "on": true}}`, "{ // why\n\"shop\": {\"limit\": \"10\"}}", "shop.limit number>text, shop.on boolean>"},
		{"json", `{"a": 1, "b": 1}`, `{"a": ${A}}`, "b number>"},
		{"json", `[{"count": 1}]`, `[{"count": null}]`, "[0].count number>empty"},
		{"toml", "[shop]\nlimit = 10\n[[r]]\nid = 1\n", "shop.limit = 'x'\n[[r]]\nn = 1\n", "shop.limit number>text, r[0].id number>"},
		{"properties", "shop.limit=10\nshop.on = true\n# a=1\nname x\n", "shop.limit : 1O\nshop.on=TRUE\n", "shop.limit number>text, name text>"},
		{"properties", "a=1\\\n  0\nb\\u0063=1\nl[0]=1\nl[1]=2\n", "a=10\nbc=2\nl[0]=1\n", ""},
		{"properties", "log=1\nlog.level=x\n", "log=1\n", "log.level text>"},
		{"properties", "a=1\n", "a=\n", "a number>empty"},
		{"properties", "pem=-----BEGIN PRIVATE KEY-----\nMIIEsecret\n-----END PRIVATE KEY-----\na=1\n", "pem=file\n", "a number>"},
		{"text", "a=1\n", "b=1\n", ""},
	} {
		assert.Equal(t, c[3], changedKeys(c[0], c[1], c[2]), "%q", c)
		windows := "\ufeff" + strings.ReplaceAll(c[2], "\n", "\r\n")
		assert.Equal(t, c[3], changedKeys(c[0], c[1], windows), "%q with a BOM and CRLF", c)
	}
}

func manyKeys(count int, value string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "shop.key%d: %s\n", i, value)
	}
	return text.String()
}

func TestChangedKeysAreBounded(t *testing.T) {
	changes := ChangedKeys("properties", manyKeys(250, "1")+"last=1", "last=x")
	require.Len(t, changes, mostChangedKeys+1)
	assert.Equal(t, "last", changes[0].Name)
	assert.Equal(t, "… +151", changes[mostChangedKeys].Name)

	changes = ChangedKeys("properties", strings.Repeat("长.", 5000)+"end=1", "a=1")
	require.Len(t, changes, 1)
	assert.Less(t, len(changes[0].Name), 2*longestKeyName)

	laughs := []byte("a0: &a0 {x: 1, y: 1}\n")
	for i := range 60 {
		laughs = fmt.Appendf(laughs, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, endless := range []string{string(laughs), "a: &a [*a]\n", "a: &a {<<: *a}\n"} {
		assert.Empty(t, ChangedKeys("yaml", endless, "b: 1\n"))
	}
}

// BenchmarkChangedKeys shows the same speed in bytes for any size.
func BenchmarkChangedKeys(b *testing.B) {
	for _, kind := range []string{"yaml", "properties"} {
		for _, count := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(kind, "/", count), func(b *testing.B) {
				before, after := manyKeys(count, "1"), manyKeys(count, "x")
				b.SetBytes(int64(len(before)))
				for b.Loop() {
					ChangedKeys(kind, before, after)
				}
			})
		}
	}
}
