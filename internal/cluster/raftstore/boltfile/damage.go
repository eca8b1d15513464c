package boltfile

import (
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"
)

// DamageError is an error in the bytes of a file, as opposed to one in getting at them.
type DamageError string

func (d DamageError) Error() string { return string(d) }

// Damagef returns a DamageError, which speaks of the file as "it".
func Damagef(format string, args ...any) error { return DamageError(fmt.Sprintf(format, args...)) }

// IsDamage reports whether err is or wraps a DamageError.
func IsDamage(err error) bool { return errors.As(err, new(DamageError)) }

// unreadable counts a bad sector as damage.
func unreadable(err error) error {
	if errors.Is(err, syscall.EIO) {
		return Damagef("the disk cannot read it (%v)", err)
	}
	return err
}

// Guard runs code that calls bbolt or touches the bytes that it returns. On a
// damaged file bbolt panics, or reads beyond its mapping.
func Guard(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = Damagef("it is cut short, or a part of it cannot be read")
		default:
			err = Damagef("a page of it is malformed (%v)", cause)
		}
	}()
	return run()
}
