package nacos

import (
	"errors"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// Reword gives an error the text that Nacos has for it, where tools and
// operators are known to look for that text. key is the service concerned, if any.
func Reword(err error, key registry.ServiceKey) error {
	name := GroupedName(key)
	switch {
	case errors.Is(err, auth.ErrTokenExpired):
		return auth.ErrTokenExpired.Withf("token expired!")
	case errors.Is(err, auth.ErrTokenInvalid) || errors.Is(err, auth.ErrRevoked):
		return auth.ErrTokenInvalid.Withf("token invalid!")
	case errors.Is(err, auth.ErrNoCredentials) || errors.Is(err, auth.ErrWrongPassword):
		return fmt.Errorf("user not found! (%w)", err)
	case errors.Is(err, auth.ErrNoRight):
		return fmt.Errorf("authorization failed! (%w)", err)
	case errors.Is(err, config.ErrChanged):
		return config.ErrChanged.Withf("Cas publish fail, server md5 may have changed.")
	case errors.Is(err, config.ErrNotFound):
		return config.ErrNotFound.Withf("config data not exist")
	case errors.Is(err, registry.ErrServicePersistent):
		return registry.ErrServicePersistent.Withf("Current service %s is persistent service, can't register ephemeral instance.", name)
	case errors.Is(err, registry.ErrServiceEphemeral):
		return registry.ErrServiceEphemeral.Withf("Current service %s is ephemeral service, can't register persistent instance.", name)
	case errors.Is(err, registry.ErrBadCluster):
		return registry.ErrBadCluster.Withf("Param 'cluster' is illegal, illegal characters should not appear in the param.")
	case errors.Is(err, registry.ErrBadTiming):
		return registry.ErrBadTiming.Withf("Instance 'heart beat interval' must less than 'heart beat timeout' and 'ip delete timeout'.")
	case errors.Is(err, registry.ErrServiceExists):
		return registry.ErrServiceExists.Withf("specified service %s already exists!", name)
	case errors.Is(err, registry.ErrServiceNotFound):
		return registry.ErrServiceNotFound.Withf("service %s not found!", name)
	case errors.Is(err, registry.ErrServiceNotEmpty):
		return registry.ErrServiceNotEmpty.Withf("Service %s is not empty, can't be delete. Please unregister instance first", name)
	}
	return err
}
