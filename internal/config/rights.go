package config

import (
	"github.com/rollcall-registry/rollcall/internal/auth"
)

// Resource is what a right to the config is about.
func (k Key) Resource() auth.Resource {
	return auth.Resource{Area: auth.Config, Namespace: k.Namespace, Group: k.Group, Name: k.DataID}
}

// ReadableBy returns the filter of the configs that someone may read.
func ReadableBy(who auth.Principal) func(Key) bool {
	return func(key Key) bool { return who.Can(auth.Read, key.Resource()) }
}

// Authorise checks each key, and then an operator's right to it.
func Authorise(who auth.Principal, action auth.Action, keys ...Key) error {
	for _, key := range keys {
		if err := key.Validate(); err != nil {
			return err
		}
		if err := who.Operate(action, key.Resource()); err != nil {
			return err
		}
	}
	return nil
}
