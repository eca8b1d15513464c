package syntax

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// credentialParts may stand anywhere in a name, once it is in lower case and without punctuation.
	credentialParts = strings.Fields(`password passwd passphrase passcode pwd pswd secret token credential authorization
		storepass keypass requirepass masterauth 密码 密钥 秘钥 私钥 口令 令牌`)
	// credentialWords count only as the last word of a name, or of one of its dotted parts.
	credentialWords = strings.Fields(`pass pw psw ak sk salt`)
	// keyKinds make a credential of the word "key" that follows.
	keyKinds = strings.Fields(`access private priv pri api apiv3 app sign signing signature encrypt encryption decrypt crypto cipher
		master license licence account client shared auth security session subscription mch jwt hmac aes des rsa sm2 sm4 ssh ssl tls`)
	// settingEnds are the last words of names that only say something about a credential.
	settingEnds = strings.Fields(`timeout ttl time expire expires expiry expiration validity seconds minutes hours days interval
		length size count limit tokens enable enabled required header prefix type algorithm encoder policy file path uri url endpoint name`)
)

// lastWord is in lower case: "key" for api_key, apiKey and API-KEY2.
func lastWord(name string) string {
	name = strings.TrimRightFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	start := len(strings.TrimRightFunc(name, unicode.IsLower))
	if start == len(name) {
		start = len(strings.TrimRightFunc(name, unicode.IsUpper))
	} else if start > 0 && unicode.IsUpper(rune(name[start-1])) {
		start--
	}
	return strings.ToLower(name[start:])
}

// isSetting reports whether a name is like token.expire-time or max_tokens, whose value is no secret.
func isSetting(name string) bool {
	last := lastWord(name)
	if last == "tokens" {
		return strings.Contains(strings.ToLower(name), "max")
	}
	return slices.Contains(settingEnds, last)
}

// isCredential reports whether the value of a key with this name is taken for a secret.
func isCredential(name string) bool {
	plain := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	found := slices.ContainsFunc(credentialParts, func(part string) bool { return strings.Contains(plain, part) }) ||
		namesSecretKey(plain) || plain != "auth" && lastWord(name) == "auth"
	for part := range strings.SplitSeq(name, ".") {
		found = found || part != "proxy_pass" && slices.Contains(credentialWords, lastWord(part))
	}
	return found && !isSetting(name)
}

// namesSecretKey reports whether the word "key" follows one of keyKinds.
func namesSecretKey(plain string) bool {
	for end := strings.LastIndex(plain, "key"); end > 0; end = strings.LastIndex(plain[:end], "key") {
		if slices.ContainsFunc(keyKinds, func(kind string) bool { return strings.HasSuffix(plain[:end], kind) }) {
			return true
		}
	}
	return false
}
