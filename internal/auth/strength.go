package auth

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ccojocar/zxcvbn-go/data"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

const (
	// MinPasswordLength is in characters.
	MinPasswordLength = 8
	// minDigits is for a password of digits alone. Fewer make a date or a telephone number.
	minDigits = 15
	// maxDecoration is how many digits and signs around a known word leave it easy to guess, as in Nacos@123456.
	maxDecoration = 8
)

// localWords are what a stranger tries on this kind of server, beside the passwords of zxcvbn's list.
var localWords = []string{
	"nacos", "rollcall", "admin", "administrator", "root", "user", "test", "guest", "default", "changeme", "changeit", "alibaba",
	"nacosadmin", "adminnacos", "passwd", "woaini", "abc", "abcd", "qwe", "asd", "qaz", "qazwsx", "aa", "a", "q",
}

// walks are the orders in which people press keys.
var walks = []string{
	"abcdefghijklmnopqrstuvwxyz", "01234567890123456789", "qwertyuiopasdfghjklzxcvbnm", "qweasdzxc", "!@#$%^&*()_+",
	"1qaz2wsx3edc4rfv5tgb", "1qaz@wsx#edc", "!qaz2wsx#edc", "!qaz@wsx#edc", "1q2w3e4r5t6y7u8i9o0p", "q1w2e3r4t5y6u7i8o9p0", "a1b2c3d4e5f6",
}

// CheckNewPassword refuses a password that is short or easy to guess. It is for one
// that someone chooses now: a stored or an imported password is not judged.
func CheckNewPassword(user, password string) error {
	if utf8.RuneCountInString(password) < MinPasswordLength || len(password) > maxPasswordLength {
		return fault.New(fault.Invalid, "auth.password-length", MinPasswordLength, maxPasswordLength)
	}
	// The list is read each time, which costs less than the bcrypt that follows and keeps no memory.
	var common struct{ List []string }
	text, err := data.Asset("data/Passwords.json")
	if err == nil {
		err = json.Unmarshal(text, &common)
	}
	if err != nil {
		return fmt.Errorf("read the list of common passwords: %w", err)
	}
	if guessable(strings.ToLower(password), slices.Concat(common.List, localWords, []string{strings.ToLower(user)})) {
		return fault.New(fault.Invalid, "auth.password-known")
	}
	return nil
}

// guessable reports whether a password is a number, a repetition, or a known word or a walk with little around it.
func guessable(password string, known []string) bool {
	if strings.Trim(password, "0123456789") == "" && len(password) < minDigits {
		return true
	}
	// A text repeats itself if it occurs early in its own double.
	if unit := password[:strings.Index((password + password)[1:], password)+1]; unit != password {
		return utf8.RuneCountInString(unit) < MinPasswordLength || guessable(unit, known)
	}
	decoration := func(r rune) bool { return !unicode.IsLetter(r) }
	start := len(password) - len(strings.TrimLeftFunc(password, decoration))
	end := len(strings.TrimRightFunc(password, decoration))
	for before := range min(start, maxDecoration) + 1 {
		for after := range min(len(password)-max(end, before), maxDecoration-before) + 1 {
			word := password[before : len(password)-after]
			if isWalk(word) || slices.Contains(known, word) || slices.Contains(known, unleet(word)) {
				return true
			}
		}
	}
	return false
}

func isWalk(word string) bool {
	backward := []byte(word)
	slices.Reverse(backward)
	return slices.ContainsFunc(walks, func(walk string) bool {
		return strings.Contains(walk, word) || strings.Contains(walk, string(backward))
	})
}

// unleet reads p@ssw0rd as password.
func unleet(word string) string {
	const signs, letters = "@4310$5!7", "aaeiossit"
	return strings.Map(func(r rune) rune {
		if i := strings.IndexRune(signs, r); i >= 0 {
			return rune(letters[i])
		}
		return r
	}, word)
}
