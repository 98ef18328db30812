//go:build unix

package workdir

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sent returns the names of the files and links in a directory's archive.
func sent(t *testing.T, dir string) []string {
	found, _ := readArchive(t, mustPack(t, dir))
	maps.DeleteFunc(found, func(name, _ string) bool { return strings.HasSuffix(name, "/") })
	return slices.Sorted(maps.Keys(found))
}

func git(t *testing.T, dir string, args ...string) string {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	command := exec.CommandContext(t.Context(), "git", args...)
	command.Dir = dir
	command.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + os.DevNull, "PATH=" + os.Getenv("PATH")}
	out, err := command.Output()
	require.NoError(t, err, "git %q", args)
	return string(out)
}

func untracked(t *testing.T, dir string) []string {
	out := git(t, dir, "ls-files", "-z", "--others", "--exclude-standard")
	return slices.Sorted(strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }))
}

func TestPackNeverSendsGit(t *testing.T) {
	dir := files{
		".gitignore": "!.git\n*.log", ".git/config": "", "a/.git": "gitdir: x", "b/.GIT/config": "",
		"c/.git": "-> /etc", "b/x.log": "", ".github/ci": "",
	}.create(t)
	assert.Equal(t, []string{".github/ci", ".gitignore"}, sent(t, dir))
}

func TestOnlyARepositoryPassesOnItsPatterns(t *testing.T) {
	dir := files{
		".gitignore": "*.log\n/build", "code/a.log": "", "code/b": "", "build/a.log": "", "code/module/a.log": "",
	}.create(t)
	assert.Equal(t, []string{"a.log", "b", "module/a.log"}, sent(t, dir+"/code"))

	files{".git/HEAD": "", ".git/objects/": ""}.createIn(t, dir)
	assert.Equal(t, []string{"b"}, sent(t, dir+"/code"))
	assert.Equal(t, []string{"a.log"}, sent(t, dir+"/build"), "the repository excludes the whole directory")

	files{
		"code/module/.git": "gitdir: ../../.git/modules/m\n", ".git/modules/m/HEAD": "", ".git/modules/m/objects/": "",
	}.createIn(t, dir)
	assert.Equal(t, []string{"b", "module/a.log"}, sent(t, dir+"/code"))
}

func TestPatternsThatCouldNeverMatch(t *testing.T) {
	dir := files{".gitignore": "\xff\xfe.\x00e\x00n\x00v\x00\r\x00\n\x00", ".env": "key"}.create(t)
	assert.Contains(t, packError(t, dir), `.gitignore" is in UTF-16, which git cannot read either; save it as UTF-8`)
	files{".gitignore": "*.log\r.env\r"}.createIn(t, dir)
	assert.Contains(t, packError(t, dir), `.gitignore" ends its lines with CR`)
}

func TestPackAgreesWithGit(t *testing.T) {
	content := files{
		".gitignore": "\xef\xbb\xbf*.log\r\n!keep.log\r\n# comment\r\n\\#hash\r\n\\!bang\r\nspaces  \r\nspace\\ \r\n" +
			"/top\nout/\n!out/kept\ndocs/**/*.pdf\ncache/**\n!cache/a\n**/数据\n[[:digit:]][!a]?\nlinked/\n" +
			"sub/anchored\n[",
		"sub/.gitignore": "!again.log\n/local\n*.tmp", "other/.gitignore": "-> ../sub/.gitignore",
		"linked": "-> docs", ".git/info/exclude": "private\n!x.log",
	}
	for _, dir := range []string{"", "sub/", "sub/deep/", "other/"} {
		for _, name := range []string{
			"x.log", "keep.log", "again.log", "# comment", "#hash", "!bang", "spaces", "space ", "space", "top",
			"local", "out/kept", "docs/a.pdf", "docs/a/b/c.pdf", "cache/a", "cache/b/c", "数据/x", "1bc", "1ac",
			"a.tmp", "[", "private", "anchored", "X.LOG",
		} {
			content[dir+name] = ""
		}
	}
	dir := t.TempDir()
	git(t, dir, "init")
	content.createIn(t, dir)
	for _, sub := range []string{".", "sub", "sub/deep"} {
		assert.Equal(t, untracked(t, filepath.Join(dir, sub)), sent(t, filepath.Join(dir, sub)), sub)
	}

	git(t, dir, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "a")
	linked := t.TempDir()
	git(t, dir, "worktree", "add", "--detach", linked)
	files{"private": "", "public": ""}.createIn(t, linked)
	assert.Equal(t, []string{"public"}, untracked(t, linked))
	assert.Equal(t, []string{"public"}, sent(t, linked))
}

func TestPackSendsTrackedFiles(t *testing.T) {
	dir := files{".gitignore": "data/", "src/data/loader.py": "", "src/data/big.bin": "", "data/big.bin": ""}.create(t)
	git(t, dir, "init")
	git(t, dir, "add", "--force", "src/data/loader.py")
	assert.Equal(t, []string{".gitignore", "src/data/loader.py"}, sent(t, dir))
	assert.Equal(t, []string{"data/loader.py"}, sent(t, dir+"/src"))

	t.Setenv("PATH", "")
	assert.Equal(t, []string{".gitignore"}, sent(t, dir))
}

// FuzzPatterns compares random .gitignore files with git.
func FuzzPatterns(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(seed)
	}
	names := []string{"a", "b", "ab", "a b", "a ", "中"}
	pieces := append([]string{"/", "/", "/", "*", "*", "**/", "/**", "?", "[ab]", "[!a]", " ", `\ `, `\a`}, names...)
	// In "a**/b", git 2.39 lets the stars match a slash, although its manual says that they do not.
	starsAfterText := regexp.MustCompile(`([^/*])\*{2,}`)
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		content := files{}
		for range 30 {
			content[fmt.Sprintf("%s/%s/%s", pick("a", "b"), pick("a", "ab", "."), pick("b", "a b", "a ", "中"))] = ""
		}
		for _, file := range []string{".gitignore", "a/.gitignore", "b/a/.gitignore"} {
			for range 3 {
				pattern := pick(pieces...) + pick(pieces...) + pick("", pick(pieces...))
				pattern = starsAfterText.ReplaceAllString(pattern, "$1*")
				content[file] += pick("", "", "!") + pattern + "\n"
			}
		}
		dir := content.create(t)
		git(t, dir, "init", "--template=")
		assert.Equal(t, untracked(t, dir), sent(t, dir),
			"%q", []string{content[".gitignore"], content["a/.gitignore"], content["b/a/.gitignore"]})
	})
}
