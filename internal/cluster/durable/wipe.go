package durable

// wipes has one record: the index of the last command that called Wipe. Being part of the
// state, it outlives a crash, and reaches a node that catches up from a snapshot.
const wipes Bucket[uint64] = "store.wipe"

// Wipe has every node remove from its files what this command and earlier ones have deleted
// or replaced: from its log, its free pages, and the damaged files that it keeps aside.
// A node does so within seconds of applying the command. Backups stay as they are.
func Wipe(tx Tx) error { return wipes.Put(tx, "", tx.Index()) }

// LastWipe is the index of the last command that called Wipe, or 0.
func LastWipe(log Log) (uint64, error) { return wipes.Read(log, "") }
