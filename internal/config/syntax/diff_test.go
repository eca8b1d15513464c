package syntax

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func masked(kind, before, after string) string {
	return Diff(kind, Text{"old", before}, Text{"new", after}, false)
}

func TestAMaskedDiffShowsWhichSecretChanged(t *testing.T) {
	const before, after = "db:\n  user: shop\n  password: one\n  token: same\n", "db:\n  user: shop\n  password: two\n  token: same\n"
	assert.Equal(t, "--- old\n+++ new\n@@ -1,4 +1,4 @@\n db:\n   user: shop\n-  password: ******\n+  password: ******(changed)\n   token: ******\n",
		masked("yaml", before, after))
	assert.Contains(t, Diff("yaml", Text{Content: before}, Text{Content: after}, true), "-  password: one\n+  password: two\n")
	assert.Contains(t, masked("json", `{"pwd":"a","n":1,"secret":"b"}`, `{"pwd":"a","n":2,"secret":"c"}`), `+{"pwd":"******","n":2,"secret":"******(changed)"}`)
	assert.Empty(t, masked("yaml", before, before))
}

func TestWhatIsNoSecretStaysReadable(t *testing.T) {
	for kind, text := range map[string]string{
		"yaml": "# the password is kept elsewhere\npassword: ${DB_PASSWORD}\ntoken:\n  header: X-Auth\n  expireTime: 30\nmax_tokens: 100\nkey: value\n" +
			"routing-key: orders\nbypass: true\nauth:\n  user: bob\nurl: http://host:8080/a?mail=b@c\n",
		"properties": "token.timeout=30\npassword=\nnext=1\ntoken-uri=http://host/token\n",
		"json":       `{"password": "", "passwordMinLength": 8, "name": "limit", "value": 10}`,
		"xml":        `<a><password/><b name="size" value="1"/><secret></secret><c>d</c></a>`,
	} {
		assert.NotContains(t, masked(kind, "", text), mask)
	}
}

// hidingPlaces are, by type, the ways to write the key K with a secret of the parts $1 and $2.
var hidingPlaces = map[string][]string{
	"yaml": {
		"K: $1 $2", "K: '$1''$2' # why", `K: "$1\"$2"`, `"K": $1`, "K : $1", "a:\n  K: $1\n    $2", "K: \"$1\n  $2\"", "K:\n  $1", "K: # why\n  $1",
		"K: |\n  $1\n\n  $2: x", "a:\n- K: >-\n    $1\n    # $2\n  b: 1", "K: !!binary |\n  $1", "K:\n- $1\n- $2", "K: [$1,\n  $2]",
		"K:\n  prod: $1\n  test: |\n    $2: x", "a: {b: 1, K: $1 $2, c: 2}", `a: {K: "$1,$2"}`, "a: [K: $1]", "# K: $1", "# K: |\n#   $1", "a: 1 # K: $1",
		"a: &pw $1\nK: *pw", "a: &pw |\n  $1\nK: *pw", "- name: K\n  value: $1", "- value: $1\n  name: K", "a: ${K:$1}", "K: ${A:$1}",
		`a: "{\"K\":\"$1\\\"$2\"}"`, `a: '{"K": "$1"}'`, "a: |\n  K=$1", "my K: |\n  $1", "K:$1", "K: \"$1", "\tK:\t$1", "private:\n  key: $1", "K: $1\\\nK: |\n  $2",
		"a: redis://:$1@host", "a: mongodb://u:$1@$2@h1,h2/db", "a: amqp://u:1$1/$2@host", "a: jdbc:mysql://h/db?user=u&K=$1&ssl=true", "a: -DK=$1",
		"a: |\n  -----BEGIN RSA PRIVATE KEY-----\n  $1\n  -----END RSA PRIVATE KEY-----",
	},
	"properties": {
		"K=$1 $2", "K = $1", "K:$1", "K: |\n  $1", "K $1 $2", "a.K=$1\\\n   $2", "K=\\\n$1", `K="$1"$2`, "K[0]=$1", "K.prod=$1", "#K=$1", "! K $1", "K\\\n  =$1", "a\\ K=$1\\\n$2",
		"a=jdbc:sqlserver://h;user=u;K=$1 $2;b=1", "a=jdbc:sqlserver://h;K={$1;$2}", "a=jdbc:oracle:thin:u/$1@h:1521", "a=u:$1@tcp(h)/db", `a=redis\://u\:$1@h`,
		`a=Login required username="u" K="$1 $2";`, "a=Bearer $1", "a=jdbc:mysql://h/db?K=$1\\\n  $2",
	},
	"json": {
		`{"a":1,"K":"$1\"$2","b":2}`, "{\n  \"K\": \"$1\",\n  \"b\": 2\n}", "{\"K\"\n:\n\"$1\"}", `{"K":["$1]","$2"]}`, "{\n\"K\": {\n\"a\": \"$1\",\n\"b\": [\n\"$2\"\n]}}",
		`{"K":{"a":"$1"}}`, `{"K":$1}`, `{K:'$1'}`, `[{"name":"K","value":"$1"}]`, `{"a":"https:\/\/u:$1@h"}`, `{"a":"{\"K\":\"$1\"}"}`, `{"K":"$1\\","K":"$2"}`,
		"{\"K\": \"$1,\n\"K\": \"$2\"}", `{"K":"","K":"$1"}`,
	},
	"toml": {`K = "$1"`, "K = \"\"\"\n$1\"\n$2\"\"\"", "K = '''$1\n$2'''", "K = [\n'$1',\n'$2',\n]", `a = {b = 1, K = '$1\', c = 2}`, "[K]\nprod = '$1'", `"K" = "$1"`, "[api]\nkey = '$1'"},
	"xml": {
		"<K>$1</K>", "<x:K a='b'>\n$1\n</x:K>", "<K><![CDATA[$1</a>$2]]></K>", "<K><a>$1</a><b/>$2</K>", `<a K="$1 $2" b="c"/>`, "<a\n  K='$1'/>", `<K value="$1"/>`,
		`<property name="K" value="$1"/>`, `<property value="$1" name="K"/>`, `<entry key="K">$1</entry>`, "<name>K</name>\n<value>$1</value>",
		`<property name="K"><value>$1</value></property>`, `<a url="jdbc:mysql://h/db?a=b&amp;K=$1"/>`, "<!-- <K>$1</K> -->", "<K>$1",
	},
	"text": {"export K='$1 $2'", "K=$1", "requirepass $1", "K => $1", "run --K=$1", "run --K $1", "Authorization: Basic $1", "数据库密码：$1"},
}

var credentialNames = strings.Fields(`password Password PASSWORD passwd pwd db_pass dbPwd secret client-secret clientSecret token ACCESS_TOKEN
	accessKey access-key-id AccessKeySecret secret_key private-key privateKey APIKEY api.key credentials passphrase keyStorePassword password2`)

// hide returns a function that writes one random place, with new secrets or the same ones.
func hide(random *rand.Rand, place string) func(version int) string {
	name, id := credentialNames[random.IntN(len(credentialNames))], random.IntN(1000)
	return func(version int) string {
		return strings.NewReplacer("KEY-", "KEY-", "K", name, "$1", fmt.Sprintf("Zq%dv%dxyzzy", id, version), "$2", fmt.Sprintf("Zq%dw%d", id, version)).Replace(place) + "\n"
	}
}

func TestEveryHidingPlaceIsMasked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for kind, places := range hidingPlaces {
		for _, place := range places {
			write := hide(random, place)
			diff := masked(kind, write(1), write(2))
			assert.NotContains(t, diff, "Zq", place)
			assert.Contains(t, diff, changedMask, place)
		}
	}
}

func TestNoSecretSurvivesInADiff(t *testing.T) {
	kinds := []string{"yaml", "properties", "json", "toml", "xml", "text"}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 17))
		kind := kinds[random.IntN(len(kinds))]
		var before, after string
		for range 1 + random.IntN(6) {
			write := hide(random, hidingPlaces[kind][random.IntN(len(hidingPlaces[kind]))])
			before += []string{write(1), write(1), "", "limit: 1\n"}[random.IntN(4)]
			after += []string{write(1), write(2), "", "limit: 2\n"}[random.IntN(4)]
		}
		if random.IntN(3) == 0 {
			after = "\ufeff" + strings.ReplaceAll(after, "\n", "\r\n")
		}
		// A value that is cut off from the name below it is no secret.
		if random.IntN(3) == 0 && !strings.Contains(after, "- value") && !strings.Contains(after, "&pw") {
			after = after[:random.IntN(len(after)+1)]
			after = after[:strings.LastIndexByte(after, '\n')+1]
		}
		diff := masked(kind, before, after)
		require.NotContains(t, diff, "Zq", "seed %d: %s\n%s", seed, kind, diff)
		plain := Diff(kind, Text{"old", before}, Text{"new", after}, true)
		require.Equal(t, shapeOf(plain), shapeOf(diff), "seed %d", seed)
	}
}

// shapeOf is the first character of each line.
func shapeOf(diff string) (shape []byte) {
	for line := range strings.Lines(diff) {
		shape = append(shape, line[0])
	}
	return shape
}

func FuzzDiff(f *testing.F) {
	for kind, places := range hidingPlaces {
		for _, place := range places {
			place = strings.ReplaceAll(place, "K", "pwd")
			for end := len(place); end > 0; end -= 7 {
				f.Add(kind, place, place[:end])
			}
		}
	}
	f.Fuzz(func(t *testing.T, kind, before, after string) {
		assert.Equal(t, shapeOf(Diff(kind, Text{Content: before}, Text{Content: after}, true)), shapeOf(masked(kind, before, after)))
		assert.LessOrEqual(t, len(ChangedKeys(kind, before, after)), mostChangedKeys+1)
	})
}

// BenchmarkMasking shows the same speed in bytes for any size, also of text that never closes what it opens.
func BenchmarkMasking(b *testing.B) {
	for _, piece := range []string{"shop.limit: 10\n", "pwd: a\n", "<pwd ", "pwd:\n\n#\n", "a ", "#pwd: a\n", `value="a name=pwd `, "&a pwd: *a ", ",pwd:{", "://a:b", "x pwd: |"} {
		for _, size := range []int{1 << 14, 1 << 20} {
			b.Run(fmt.Sprintf("%q/%d", piece, size), func(b *testing.B) {
				text := strings.Repeat(piece, size/len(piece)) + "@"
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					findSecrets("yaml", text)
				}
			})
		}
	}
}
