package backup_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/storetest"
)

func fileOf(t *testing.T, contents *backup.Backup) string {
	var file bytes.Buffer
	require.NoError(t, contents.Write(&file))
	return file.String()
}

func TestBackupsAsShellsSaveThem(t *testing.T) {
	want := storetest.Backup(2, 0)
	file := fileOf(t, want)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	require.NoError(t, err)
	variants := []string{"\ufeff" + file, strings.ReplaceAll(file, "\n", "\r\n"), wide, strings.TrimSpace(file)}
	for _, variant := range variants {
		storetest.AssertHolds(t, want, []byte(variant))
	}
}

func TestBadBackupsAreRejected(t *testing.T) {
	file := fileOf(t, storetest.Backup(2, 0))
	lines := strings.SplitAfter(file, "\n")
	edited := func(from, to string) string { return strings.Replace(file, from, to, 1) }
	for text, want := range map[string]string{
		"":                                   "this is not a backup",
		lines[1]:                             "this is not a backup",
		`{"jobs":"3"}`:                       "its first line is damaged: json: cannot unmarshal string",
		"\x1f\x8b":                           "damaged",
		lines[0] + lines[1]:                  "has 1 jobs, but its first line says 2",
		file[:len(file)-9]:                   "cut short after 1 of its 2 jobs",
		edited(`"format":1`, `"format":2`):   "its format is 2, and this release reads up to 1",
		edited("j0001", "j0000"):             `job 2 of 2, "n/j0000", cannot be read: it appears twice`,
		edited("j0001", "../store"):          "it needs a UID, a namespace and a name",
		edited(`"uid":"u1"`, `"labels":[1]`): "cannot unmarshal",
	} {
		_, err := backup.Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}
