package nacosclient

import (
	"errors"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// stored returns the bytes that the server has, and that its SDKs get. A server with an encryption plug-in
// answers with the text; for the AES plug-in, the same key makes the same bytes again. For another it reports false.
func (r configRow) stored(key config.Key) (content []byte, ok bool) {
	content = []byte(r.Content)
	_, encrypted := aesplugin.Decrypt(key.DataID, r.EncryptedDataKey, content)
	if encrypted || r.EncryptedDataKey == "" || r.MD5 == config.MD5(content) {
		return content, true
	}
	again, known := aesplugin.Encrypt(key.DataID, r.EncryptedDataKey, content)
	if known && (r.MD5 == "" || r.MD5 == config.MD5(again)) {
		return again, true
	}
	return content, r.MD5 == ""
}

// Text returns what a step of a config says, decrypted if that can be done.
func Text(key config.Key, step config.Step) []byte {
	text, _ := aesplugin.Decrypt(key.DataID, step.Meta.EncryptedDataKey, step.Content)
	return text
}

// canHold returns a step as a Nacos can take it over HTTP, or why it cannot.
func (s Server) canHold(key config.Key, step config.Step) (config.Step, error) {
	if step.Meta.Secret {
		return step, errors.New("it is secret, and Nacos would show it to every reader: publish it there yourself")
	}
	// Before 2.3 Nacos ignores the data key, and encrypts whatever it is given if it has the plug-in.
	if step.Meta.EncryptedDataKey == "" || s.v3() || s.Major == 2 && s.Minor >= 3 {
		return step, nil
	}
	text, opened := aesplugin.Decrypt(key.DataID, step.Meta.EncryptedDataKey, step.Content)
	if !opened {
		return step, fmt.Errorf("it is encrypted by a plug-in that Rollcall lacks, and %s takes its data key only from an SDK", s.Name)
	}
	step.Content, step.Meta.EncryptedDataKey = text, ""
	return step, nil
}
