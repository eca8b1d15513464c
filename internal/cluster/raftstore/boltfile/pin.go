package boltfile

import (
	"errors"
	"sync"

	"go.etcd.io/bbolt"
)

// ErrUnpinned means that an image was read after its pages were let go.
var ErrUnpinned = errors.New("the data file was replaced, or its space was needed for new writes")

// A Pin keeps the pages of an image from being reused. Writes go on meanwhile,
// into other pages.
type Pin struct {
	*Image
	db        *DB
	allocated int64 // What the file took on the disk at first.
	// Pace, if set, is called with the size of each read, and may end the reading.
	Pace func(bytes int) error

	mu sync.RWMutex
	tx *bbolt.Tx // Nil once it is closed.
}

// Pin returns the file as it is now. The caller closes the result.
func (d *DB) Pin() (*Pin, error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.mu.RLock()
	defer d.mu.RUnlock()
	tx, err := d.begin(false)
	if err != nil {
		return nil, err
	}
	p := &Pin{db: d, tx: tx, allocated: Allocated(d.path)}
	if p.Image, err = newImage(p); err != nil {
		d.end(tx)
		return nil, err
	}
	d.pinning.Lock()
	defer d.pinning.Unlock()
	d.pins[p] = struct{}{}
	return p, nil
}

// ReadAt is how the image reads the file.
func (p *Pin) ReadAt(data []byte, offset int64) (int, error) {
	if p.Pace != nil {
		if err := p.Pace(len(data)); err != nil {
			return 0, err
		}
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.tx == nil {
		return 0, ErrUnpinned
	}
	return p.db.file.ReadAt(data, offset)
}

// Uncache has the next reads come from the disk, where the system allows that.
func (p *Pin) Uncache() {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.tx != nil {
		uncache(p.db.file)
	}
}

// Close lets the pages go. It may be called twice, and during a read.
func (p *Pin) Close() {
	p.db.pinning.Lock()
	defer p.db.pinning.Unlock()
	p.release()
}

func (p *Pin) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tx != nil {
		p.db.end(p.tx)
	}
	p.tx = nil
	delete(p.db.pins, p)
}

// Unpin closes the pins under which the file has grown by at least so many bytes.
func (d *DB) Unpin(grown int64) {
	d.pinning.Lock()
	defer d.pinning.Unlock()
	for p := range d.pins {
		if grown == 0 || Allocated(d.path)-p.allocated >= grown {
			p.release()
		}
	}
}

func (d *DB) isPinned() bool {
	d.pinning.Lock()
	defer d.pinning.Unlock()
	return len(d.pins) > 0
}
