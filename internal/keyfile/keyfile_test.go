package keyfile_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/keyfile"
	"github.com/recatalog/recatalog/internal/trust/trusttest"
)

func TestKeysAsWindowsSavesThem(t *testing.T) {
	file := trusttest.NewKey(t).File
	text, err := os.ReadFile(file)
	expect.NoError(t, err)
	twice := strings.ReplaceAll(strings.Repeat("# a comment\n"+string(text), 2), "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twice)
	expect.NoError(t, err)
	for _, saved := range []string{"\ufeff" + twice, wide} {
		expect.NoError(t, os.WriteFile(file, []byte(saved), 0o600))
		keys, err := keyfile.PublicKeys(file)
		expect.NoError(t, err)
		expect.Equal(t, len(keys), 2)
	}
}
