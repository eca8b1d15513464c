package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryAddressOfARepositoryGivesOneNameWithoutCredentials(t *testing.T) {
	for _, remote := range []string{
		"git@git.example.com:Shop/configs.git", "ssh://git@git.example.com:2222/shop/configs.git",
		"https://ci:token@git.example.com/shop/configs", "https://git.example.com/shop/configs.git/?token=x",
	} {
		assert.Equal(t, "git.example.com/shop/configs", repositoryName(remote), remote)
	}
	for _, remote := range []string{"", "/srv/configs.git", "../configs", "file:///srv/configs"} {
		assert.Empty(t, repositoryName(remote), remote)
	}
}
