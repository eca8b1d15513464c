package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// format1File is a journal in format 1: a bbolt file with a header in the bucket
// "meta", and a bucket of JSON records per table. The first save removes it.
const format1File = "instances.db"

func loadFormat1(path string) (saved ephemeral.News, found bool, err error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return saved, false, nil
	}
	err = boltfile.Inspect(path, func(image *boltfile.Image) error {
		return image.Walk(func(_, _, _ []byte) error { return nil })
	})
	if boltfile.IsDamage(err) {
		return saved, false, damaged(err)
	} else if err != nil {
		return saved, false, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return saved, false, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		meta := tx.Bucket([]byte("meta"))
		if found = meta != nil; !found {
			return nil
		}
		header := struct {
			News *ephemeral.News `json:"news"`
		}{&saved}
		err := json.Unmarshal(meta.Get([]byte("header")), &header)
		for i := 0; err == nil && i < len(saved.Updates); i++ {
			err = loadFormat1Table(tx, &saved.Updates[i])
		}
		return err
	})
	if err != nil {
		return ephemeral.News{}, false, damaged(err)
	}
	return saved, found, nil
}

func loadFormat1Table(tx *bbolt.Tx, table *distro.Update[ephemeral.Record]) error {
	table.From = 0
	rows := tx.Bucket(fmt.Appendf(nil, "table/%s/%d", table.Origin.Node, table.Origin.Boot))
	if rows == nil {
		return errors.New("a table is missing")
	}
	return rows.ForEach(func(_, value []byte) error {
		var record distro.Record[ephemeral.Record]
		err := durable.Unmarshal(value, &record)
		table.Records = append(table.Records, record)
		return err
	})
}
