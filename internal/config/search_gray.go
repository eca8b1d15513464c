package config

import "slices"

// OnlyGray returns the visible configs that Search passes over for want of a main
// version, and whose first gray version matches.
func (s *Store) OnlyGray(f Filter, visible func(Key) bool) []*Config {
	return slices.DeleteFunc(s.All(), func(c *Config) bool {
		return c.Main != nil || len(f.IDs) > 0 || !f.matches(&Config{Key: c.Key, Main: &c.Grays[0].Version}) || !visible(c.Key)
	})
}
