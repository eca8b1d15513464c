package spring_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// The configs that the profile "configs" reads.
const (
	shopID    = "shop.yaml"
	pricingID = "pricing.properties"
	bannerID  = "banner.properties"
	// dbPassword is in every version of shop.yaml, and must show in no report and no log.
	dbPassword = "hunter2-hunter2"
)

func shopYAML(release, limit string, more ...string) string {
	return fmt.Sprintf("db.password: %s\nshop:\n  release: %s\n  limit: %s\n%s\n", dbPassword, release, limit, strings.Join(more, "\n"))
}

func pricing(release string, more ...string) string {
	return "pricing.release=" + release + "\npricing.timeout=5s\n" + strings.Join(more, "\n")
}

// imports are the arguments of an application that reads the configs with spring.config.import.
func imports(more ...string) []string {
	return append([]string{
		"--spring.profiles.active=configs", "--spring.config.import=nacos:" + shopID + ",nacos:" + pricingID,
		"--management.endpoints.web.exposure.include=refresh",
	}, more...)
}

// A centre is a node that holds the first version of each config.
type centre struct {
	*harness.Node

	t *testing.T
}

func startCentre(t *testing.T, options ...harness.Option) centre {
	t.Helper()
	c := centre{harness.StartNode(t, options...), t}
	c.put(shopID, shopYAML("1", "10"))
	c.put(pricingID, pricing("1"))
	c.put(bannerID, "text=hello\nsize=1")
	return c
}

func (c centre) put(dataID, content string, flags ...string) {
	c.t.Helper()
	file := filepath.Join(c.t.TempDir(), dataID)
	require.NoError(c.t, os.WriteFile(file, []byte(content), 0o600))
	c.Run(append([]string{"config", "put", dataID, file, "--no-check"}, flags...)...)
}

func (c centre) release(shop, prices string, flags ...string) {
	c.t.Helper()
	dir := c.t.TempDir()
	require.NoError(c.t, os.WriteFile(filepath.Join(dir, shopID), []byte(shop), 0o600))
	require.NoError(c.t, os.WriteFile(filepath.Join(dir, pricingID), []byte(prices), 0o600))
	c.Run(append([]string{"config", "apply", dir, "--source", "test", "--overwrite"}, flags...)...)
}

// applied waits only as a pipeline would, so it fails if the wait ends before the verdict.
func (c centre) applied(dataID string) {
	c.t.Helper()
	require.Regexp(c.t, `listeners?, \d+ applied\n`, c.Run("config", "status", dataID, "--wait", "80s"))
}

// rejected returns what a pipeline would print.
func (c centre) rejected(dataID, reason string) string {
	c.t.Helper()
	result := c.TryRun("config", "status", dataID, "--wait", "80s")
	require.Equal(c.t, 1, result.Code, result.Stdout)
	require.Contains(c.t, result.Stdout, "REJECTED")
	require.Contains(c.t, result.Stdout, reason)
	require.NotContains(c.t, result.Stdout, dbPassword)
	return result.Stdout
}

// await waits until so many applications listen to a config and are in that state.
func (c centre) await(dataID, state string, count int) {
	c.t.Helper()
	harness.Eventually(c.t, dataID+" "+state, func() error {
		var status struct {
			Listeners []struct {
				Client, State string
				Connections   int
			}
		}
		out := c.TryRun("config", "status", dataID, "--json").Stdout
		if err := json.Unmarshal([]byte(out), &status); err != nil {
			return err
		}
		found := 0
		for _, l := range status.Listeners {
			if l.State == state && l.Connections > 0 {
				found++
			}
		}
		if found != count {
			return fmt.Errorf("the status is %s", out)
		}
		return nil
	})
}

func (a *app) shows(t *testing.T, path string) string {
	t.Helper()
	body, err := a.get(t.Context(), "/configs/"+path)
	require.NoError(t, err)
	return body
}

func (a *app) comesToShow(t *testing.T, path, want string) {
	t.Helper()
	harness.Eventually(t, want, func() error {
		body, err := a.get(t.Context(), "/configs/"+path)
		if err == nil && !strings.Contains(body, want) {
			err = fmt.Errorf("it shows %s", body)
		}
		return err
	})
}

// askForPairs has eight callers ask for the releases of two configs, until the function
// that it returns is called. That counts the answers, and the errors, by their text.
func askForPairs(t *testing.T, a *app, paths ...string) (stop func() map[string]int) {
	t.Helper()
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		stopped atomic.Bool
		answers = map[string]int{}
	)
	for i := range 8 {
		wg.Go(func() {
			for !stopped.Load() && t.Context().Err() == nil {
				body, err := a.get(t.Context(), "/configs/"+paths[i%len(paths)])
				if err != nil {
					body = err.Error()
				}
				mu.Lock()
				answers[body]++
				mu.Unlock()
			}
		})
	}
	return func() map[string]int {
		stopped.Store(true)
		wg.Wait()
		return answers
	}
}
