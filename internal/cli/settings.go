package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
)

// settingsFile is the flag that names a YAML file of further flags.
type settingsFile string

// BeforeResolve is called by kong when the flag was given.
func (f settingsFile) BeforeResolve(ctx *kong.Context, trace *kong.Path) error {
	if trace.Flag != nil {
		f, _ = ctx.FlagValue(trace.Flag).(settingsFile)
	}
	if f == "" {
		return nil
	}
	text, err := os.ReadFile(string(f))
	if err != nil {
		return err
	}
	values, err := parseSettings(text, flagNames(ctx.Model))
	if err != nil {
		return fmt.Errorf("%s: %w", f, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		value, ok := values[flag.Name]
		if !ok || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil // This is how a resolver says "not set".
		}
		return value, nil
	}))
	return nil
}

func flagNames(app *kong.Application) map[string]bool {
	names := map[string]bool{}
	_ = kong.Visit(app, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			names[flag.Name] = true
		}
		return next(nil)
	})
	return names
}

// parseSettings returns each value as it would be typed after its flag, so that
// YAML's own idea of types (off, 010, 1e3) never changes one.
func parseSettings(text []byte, known map[string]bool) (map[string]string, error) {
	var nodes map[string]yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	if err := documents.Decode(&nodes); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var second any
	if err := documents.Decode(&second); second != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("the settings must be one YAML document")
	}
	values := map[string]string{}
	for key, node := range nodes {
		name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
		if !known[name] {
			return nil, fmt.Errorf("line %d: %q is not the name of a flag", node.Line, key)
		}
		if _, twice := values[name]; twice {
			return nil, fmt.Errorf("%s is set twice", name)
		}
		if node.ShortTag() == "!!null" {
			continue
		}
		items := make([]string, 1)
		err := node.Decode(&items[0])
		if err != nil {
			err = node.Decode(&items)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %s must be a value or a list of values", node.Line, key)
		}
		values[name] = strings.Join(items, ",")
	}
	return values, nil
}
