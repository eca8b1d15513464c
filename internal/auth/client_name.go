package auth

// Unnamed reports whether app is what an SDK sends when it was given no name.
func Unnamed(app string) bool { return app == "" || app == "unknown" || app == "-" }

// Name is the application's own name, or else the one that it registers under, or "".
func (c Client) Name() string {
	if Unnamed(c.App) {
		return c.Registers
	}
	return c.App
}
