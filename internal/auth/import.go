package auth

import "crypto/subtle"

// HasHash reports whether a user's password is stored as that very hash.
func (s *Service) HasHash(name, hash string) bool {
	a := s.dir.user(name)
	return a != nil && subtle.ConstantTimeCompare([]byte(a.Hash), []byte(hash)) == 1
}

// CheckImport refuses what ImportUser would refuse for its form.
func CheckImport(name, hash string) error {
	if err := checkText("user name", name, maxNameLength); err != nil {
		return err
	}
	return checkHash(hash)
}

// Check refuses a permission that cannot be granted.
func (p Permission) Check() error {
	_, err := parseGrant(p)
	return err
}

// Same reports whether two permissions grant the same, however they are spelt.
func (p Permission) Same(o Permission) bool {
	mine, err := parseGrant(p)
	theirs, errOther := parseGrant(o)
	return err == nil && errOther == nil && mine == theirs
}
