package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/roll"
)

// format1File is a journal in format 1: a bbolt file with a header in the bucket
// "meta", and a bucket of JSON records per table. The first save removes it.
const format1File = "instances.db"

func loadFormat1(path string) (saved roll.News, found bool, err error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return saved, false, nil
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return saved, false, err
	} else if err != nil {
		return saved, false, damaged(path, err)
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		meta := tx.Bucket([]byte("meta"))
		if found = meta != nil; !found {
			return nil
		}
		header := struct {
			News *roll.News `json:"news"`
		}{&saved}
		err := json.Unmarshal(meta.Get([]byte("header")), &header)
		for i := 0; err == nil && i < len(saved.Updates); i++ {
			err = loadFormat1Table(tx, &saved.Updates[i])
		}
		return err
	})
	if err != nil {
		return roll.News{}, false, damaged(path, err)
	}
	return saved, found, nil
}

func loadFormat1Table(tx *bbolt.Tx, table *distro.Update[roll.Record]) error {
	table.From = 0
	return tx.Bucket(fmt.Appendf(nil, "table/%s/%d", table.Origin.Node, table.Origin.Boot)).ForEach(func(_, value []byte) error {
		var record distro.Record[roll.Record]
		err := durable.Unmarshal(value, &record)
		table.Records = append(table.Records, record)
		return err
	})
}
