package main

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
)

const guide = "docs/guides/offline.md"

// relativeLink matches the target of a Markdown link that has no scheme and is not only an anchor.
var relativeLink = regexp.MustCompile(`\]\(([^):#][^):]*)\)`)

// releaseDocs returns the manual and the examples, because a site without internet cannot read them elsewhere. They
// keep their paths, so that the links between them work. The offline guide is also the release's README.md.
func releaseDocs(repository fs.FS, _ options) (files, error) {
	all := files{}
	for _, root := range []string{"docs", "artifacts/examples", "SECURITY.md"} {
		found, err := read(repository, root, hasExtension(".md", ".yaml"))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	text, err := fs.ReadFile(repository, guide)
	all["README.md"] = file{content: relativeLink.ReplaceAllFunc(text, func(link []byte) []byte {
		return []byte("](" + path.Join(path.Dir(guide), string(relativeLink.FindSubmatch(link)[1])) + ")")
	})}
	return all, err
}
