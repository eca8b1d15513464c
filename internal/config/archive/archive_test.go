package archive

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	cart = "limit: 10\r\n"
	list = "metadata:\n- appName: shop\n  dataId: cart.yaml\n  desc: null\n  group: SHOP\n  type: yaml\n"
)

// pack makes a zip from pairs of name and content.
func pack(t testing.TB, pairs ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := 0; i < len(pairs); i += 2 {
		require.NoError(t, add(w, &zip.FileHeader{Name: pairs[i]}, []byte(pairs[i+1])))
	}
	require.NoError(t, w.Close())
	return file.Bytes()
}

func read(file []byte) (Contents, error) { return Read(file, "dev", config.Limits{}.WithDefaults()) }

func TestRepackedArchivesGiveTheSameConfig(t *testing.T) {
	for name, c := range map[string]struct {
		entries []string
		app     string
		ignored int
	}{
		"bare":               {entries: []string{"SHOP/cart.yaml", cart}},
		"typed":              {entries: []string{"SHOP/cart.yaml", cart, ".metadata.yml", list}, app: "shop"},
		"plain":              {entries: []string{"SHOP/cart.yaml", cart, ".meta.yml", "\ufeffSHOP.cart~yaml.app=shop\r\n\r\n"}, app: "shop"},
		"folders":            {entries: []string{"./", "", "./SHOP/", "", "./SHOP/cart.yaml", cart}},
		"backslashes":        {entries: []string{`export\SHOP\cart.yaml`, cart}},
		"wrapped twice":      {entries: []string{"a b/c/SHOP/cart.yaml", cart, "README", "x"}, ignored: 1},
		"wrapped with notes": {entries: []string{"x/SHOP/cart.yaml", cart, "x/.metadata.yml", list, "x/notes", "x"}, app: "shop", ignored: 1},
		"saved by Notepad":   {entries: []string{"SHOP/cart.yaml", cart, ".METADATA.YML", "\ufeff" + strings.ReplaceAll(list, "\n", "\r\n")}, app: "shop"},
		"packed by Finder":   {entries: []string{"x/SHOP/cart.yaml", cart, "x/.DS_Store", "\x00", "__MACOSX/x/SHOP/._cart.yaml", "\x00"}, ignored: 2},
		"odd entries":        {entries: []string{"SHOP/cart.yaml", cart, "SHOP/cart copy.yaml", cart, "SHOP/none", "", "../up", "x"}, ignored: 3},
		"list out of step": {
			entries: []string{"SHOP/cart.yaml", cart, "SHOP/new", "x", ".metadata.yml", list + "- {group: A, dataId: gone, type: text}\n"},
			app:     "shop", ignored: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(pack(t, c.entries...))
			require.NoError(t, err)
			require.Len(t, got.Changes, 1)
			require.Equal(t, config.Key{Namespace: "dev", Group: "SHOP", DataID: "cart.yaml"}, got.Changes[0].Key)
			require.Equal(t, cart, string(got.Changes[0].Content))
			require.Equal(t, c.app, got.Changes[0].Meta.App)
			require.Len(t, got.Ignored, c.ignored)
		})
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for cause, file := range map[string][]byte{
		"not a readable zip":  []byte("limit: 10"),
		"two entries named":   pack(t, "SHOP/a", "1", "./SHOP/a", "2"),
		"holds two exports":   pack(t, "a/.metadata.yml", list, "b/.metadata.yml", list),
		"cannot tell whether": pack(t, "x/README", "1", "x/SHOP/cart.yaml", cart),
		"lacks its group":     pack(t, "SHOP/a", "1", ".metadata.yml", "metadata:\n- dataId: a\n"),
		"is not a line":       pack(t, "SHOP/a", "1", ".meta.yml", "nonsense"),
		"is damaged":          pack(t, "SHOP/a", "1", ".meta.yml", "rollcall-1=e3"),
		"listed twice":        pack(t, "SHOP/a", "1", ".metadata.yml", list+"- {group: SHOP, dataId: cart.yaml, type: text}\n"),
		"not UTF-8":           pack(t, "SHOP/a", "\xb5\xc4"),
		"export.zip: not":     pack(t, "export.zip", "PK"),
	} {
		_, err := read(file)
		require.ErrorContains(t, err, cause)
		require.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

func TestExpansionIsBounded(t *testing.T) {
	limits := config.Limits{ContentBytes: 1000, BatchBytes: 2500, BatchConfigs: 5}.WithDefaults()
	many := func(n, size int) (entries []string) {
		for i := range n {
			entries = append(entries, fmt.Sprint("G/", i), strings.Repeat("x", size))
		}
		return entries
	}
	for _, entries := range [][]string{many(1, 1001), many(3, 1000), many(6, 1), many(100, 0)} {
		_, err := Read(pack(t, entries...), "dev", limits)
		require.Equal(t, fault.TooLarge, fault.KindOf(err))
	}

	var file bytes.Buffer
	w := zip.NewWriter(&file)
	liar, err := w.CreateRaw(&zip.FileHeader{Name: "G/liar", CompressedSize64: 5000, UncompressedSize64: 10})
	require.NoError(t, err)
	_, err = liar.Write(bytes.Repeat([]byte("x"), 5000))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	_, err = Read(file.Bytes(), "dev", limits)
	require.ErrorIs(t, err, ErrUnreadable)
}

// repack is what unpacking an archive and packing it again leaves: names and contents.
func repack(t *testing.T, file []byte) []byte {
	zipped, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	require.NoError(t, err)
	var pairs []string
	for _, f := range zipped.File {
		content, err := fs.ReadFile(zipped, f.Name)
		require.NoError(t, err)
		pairs = append(pairs, "export/"+f.Name, string(content))
	}
	return pack(t, pairs...)
}

func TestAnExportReadsBackAlsoWhenPackedAgain(t *testing.T) {
	key := config.Key{Namespace: "dev", Group: "SHOP", DataID: "购物车.v2.yaml"}
	meta := config.Meta{Type: "json", App: "yes", Description: "\n one\n- two: 2", Tags: []string{"a"}, EncryptedDataKey: "a2V5"}
	for _, layout := range []Layout{Typed, Plain} {
		var zipped bytes.Buffer
		w, dots := NewWriter(&zipped, layout), key.Sibling("..")
		beta := []config.Gray{{Version: config.Version{Gray: config.Beta}}}
		require.NoError(t, w.Add(&config.Config{Key: key, Grays: beta}, config.Document{Version: config.Version{Key: key, Meta: meta}, Content: cart}))
		require.NoError(t, w.Add(&config.Config{Key: dots}, config.Document{Version: config.Version{Key: dots}, Content: cart}))
		require.NoError(t, w.Close())
		file := zipped.Bytes()
		for keep, file := range map[config.Keep][]byte{"": file, config.KeepAll: repack(t, file)} {
			got, err := read(file)
			require.NoError(t, err)
			require.Equal(t, Contents{
				Changes: []config.Change{{Key: key, Content: []byte(cart), Meta: meta, Keep: keep}},
				Lost: []Ignored{
					{"SHOP/..", message.Join("join.semicolon", message.New("archive.unnamed"))},
					{"SHOP/购物车.v2.yaml", message.Join("join.semicolon", message.New("archive.gray-omitted", "beta"))},
				},
			}, got)
		}
	}
}

func TestAListOfManyPiecesReadsBack(t *testing.T) {
	var zipped bytes.Buffer
	var want []config.Change
	w := NewWriter(&zipped, Typed)
	for i := range 2 * listedAtOnce {
		key := config.Key{Namespace: "dev", Group: "SHOP", DataID: fmt.Sprintf("%04d", i)}
		meta := config.Meta{Type: "yaml", Description: strings.Repeat("\n    - dataId: x", 60), Tags: []string{key.DataID}}
		require.NoError(t, w.Add(&config.Config{Key: key}, config.Document{Version: config.Version{Key: key, Meta: meta}, Content: cart}))
		want = append(want, config.Change{Key: key, Content: []byte(cart), Meta: meta})
	}
	onlyGray := config.Config{Key: config.Key{Group: "SHOP", DataID: "new"}, Grays: []config.Gray{{Version: config.Version{Gray: config.Beta}}}}
	require.NoError(t, w.Add(&onlyGray, config.Document{}))
	require.NoError(t, w.Close())
	require.Greater(t, len(w.list), usualPiece)
	require.Regexp(t, firstItem, string(w.list[:100]))
	got, err := read(zipped.Bytes())
	require.NoError(t, err)
	require.Equal(t, want, got.Changes)
	require.Len(t, got.Lost, 1)
}

func TestWhatAListSaysIsTakenOrNamed(t *testing.T) {
	got, err := read(pack(t, "SHOP/a", "1", ".metadata.yml", "metadata:\n- {group: SHOP, dataId: a, type: ini, configTags: 'x, y'}\n"))
	require.NoError(t, err)
	require.Equal(t, []string{"x", "y"}, got.Changes[0].Meta.Tags)
	require.Equal(t, []Ignored{{"SHOP/a", message.New("archive.type-unknown", "ini")}}, got.Lost)

	got, err = read(pack(t, "SHOP/a.b", "1", ".meta.yml", "SHOP.a.b.app=shop\r\n"))
	require.NoError(t, err)
	require.Equal(t, []Ignored{{"SHOP.a.b.app", message.New("archive.line-unused", Plain)}}, got.Lost)
}

func TestADataKeyInAnEntrysCommentIsTaken(t *testing.T) {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	require.NoError(t, add(w, &zip.FileHeader{Name: "SHOP/cipher-a", Comment: "encryptedDataKey=a2V5"}, []byte(cart)))
	require.NoError(t, w.Close())
	got, err := read(file.Bytes())
	require.NoError(t, err)
	require.Equal(t, "a2V5", got.Changes[0].Meta.EncryptedDataKey)
}

// FuzzRead takes raw bytes, and also entries to pack, since few mutations of a
// zip get past its checksums.
func FuzzRead(f *testing.F) {
	f.Add(pack(f, "SHOP/cart.yaml", cart, ".metadata.yml", list), "x/SHOP/cart.yaml", "x/.metadata.yml", list)
	f.Add([]byte("PK"), "SHOP/cart.yaml", ".meta.yml", "SHOP.cart~yaml.app=shop\r\n")
	limits := config.Limits{ContentBytes: 1 << 12, BatchBytes: 1 << 14, BatchConfigs: 8}.WithDefaults()
	f.Fuzz(func(t *testing.T, raw []byte, first, second, content string) {
		files := [][]byte{raw}
		if !strings.HasSuffix(first, "/") && !strings.HasSuffix(second, "/") && len(first)+len(second) < 1<<16 {
			files = append(files, pack(t, first, cart, second, content))
		}
		for _, file := range files {
			got, err := Read(file, "dev", limits)
			if err != nil {
				require.Contains(t, []fault.Kind{fault.Invalid, fault.TooLarge}, fault.KindOf(err))
				continue
			}
			require.NoError(t, limits.ValidateWrite(config.Write{Changes: got.Changes}))
		}
	})
}
