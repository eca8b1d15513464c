package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/client"
)

func Example() {
	c, stop := exampleClient() // client.New, with a server of its own.
	defer stop()
	ctx := context.Background()

	orders := client.Service{Name: "orders"}
	if err := c.Register(ctx, orders, client.Instance{IP: "127.0.0.9", Port: 8080}); err != nil {
		log.Panic(err)
	}
	providers, err := c.Subscribe(ctx, orders)
	if err != nil {
		log.Panic(err)
	}
	provider, err := providers.Pick()
	fmt.Println(provider.Addr(), err)

	fmt.Println(c.Shutdown(ctx)) // Callers know; only now stop serving.
	// Output:
	// 127.0.0.9:8080 <nil>
	// <nil>
}

// A bad publish does not reach the code that uses the value.
func ExampleNewValue() {
	c, stop := exampleClient()
	defer stop()
	ctx, key := context.Background(), client.Key{DataID: "limit"}
	put(c, key, "10")

	limit, err := client.NewValue(ctx, c, key, strconv.Atoi)
	if err != nil {
		log.Panic(err)
	}
	put(c, key, "ten")
	await(func() bool { return limit.Status().State != client.Applied })
	fmt.Println(limit.Status().State, limit.Load())
	// Output: REJECTED 10
}

// `rollcall config apply DIR` writes a directory's files and this manifest at
// once. They still reach a process one by one, and the set hides that.
func ExampleNewSet() {
	c, stop := exampleClient()
	defer stop()
	manifest := client.Key{DataID: "manifest.json"}
	put(c, client.Key{DataID: "rules"}, "a")
	put(c, client.Key{DataID: "limits"}, "b")
	put(c, manifest, `{"format": "rollcall-release/1", "version": 1, "configs": {
		"rules":  {"sha256": "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"},
		"limits": {"sha256": "3e23e8160039594a33894f6564e1b1348bbd7a0088d42c4acb73eeaed59c009d"}}}`)

	type policy struct{ rules, limits string }
	set, err := client.NewSet(context.Background(), c, manifest, []string{"rules", "limits"}, func(contents map[string]string) (policy, error) {
		return policy{contents["rules"], contents["limits"]}, nil
	})
	if err != nil {
		log.Panic(err)
	}
	put(c, client.Key{DataID: "rules"}, "new rules for limits that have not come")
	await(func() bool { return set.Status().State != client.Applied })
	fmt.Println(set.Status().State, set.Load())
	// Output: WAITING {a b}
}

// Instances do not all switch at the same instant, so a shared key is rotated by
// reading with both. Wait for `rollcall config status keys --wait 2m --applied`
// between the steps.
func Example_rotateAKey() {
	c, stop := exampleClient()
	defer stop()
	key := client.Key{DataID: "keys", NoSnapshot: true}
	put(c, key, `{"write": "old", "read": ["old"]}`)

	type keyring struct {
		Write string
		Read  []string
	}
	keys, err := client.NewValue(context.Background(), c, key, func(content string) (k keyring, err error) {
		if json.Unmarshal([]byte(content), &k) != nil || !slices.Contains(k.Read, k.Write) {
			return k, errors.New("want a key to write with that is among those to read with")
		}
		return k, nil
	})
	if err != nil {
		log.Panic(err)
	}
	for _, step := range []string{
		`{"write": "old", "read": ["old", "new"]}`,
		`{"write": "new", "read": ["old", "new"]}`,
		`{"write": "new", "read": ["new"]}`,
	} {
		before := fmt.Sprint(keys.Load())
		put(c, key, step)
		await(func() bool { return fmt.Sprint(keys.Load()) != before })
		fmt.Println(keys.Load())
	}
	// Output:
	// {old [old new]}
	// {new [old new]}
	// {new [new]}
}
