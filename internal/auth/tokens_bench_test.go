package auth

import "testing"

// BenchmarkKnownToken checks one token on all cores. The baseline finds it in an LRU cache instead.
func BenchmarkKnownToken(b *testing.B) {
	s := newNodes(b, Options{Mode: On}).all[0]
	addCartTeam(b, s)
	token, ctx := logIn(b, s, "cart", "cart-secret").Token, b.Context()
	measure := func(name string, check func() (login, error)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := check(); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
	measure("cache", func() (login, error) { return s.checkToken(ctx, token) })
	baseline := newCache[string, verifiedToken](cachedTokens)
	verified, _ := s.verify(ctx, token)
	baseline.Add(token, verified)
	measure("baseline", func() (login, error) {
		t, _ := baseline.Get(token)
		return s.loginOf(t)
	})
}
