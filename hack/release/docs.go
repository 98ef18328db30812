package main

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
)

const (
	guide = "docs/guides/offline.md"
	// agentTag precedes the tag in the examples that name the agent's image.
	agentTag = "/ranktable-agent:"
)

// relativeLink matches the target of a Markdown link that has no scheme and is not only an anchor.
var relativeLink = regexp.MustCompile(`\]\(([^):#][^):]*)\)`)

// releaseDocs returns the manual and the examples, because a site without internet cannot read them elsewhere. They
// keep their paths, so that the links between them work. The offline guide is also the release's README.md.
func releaseDocs(repository fs.FS, o options) (files, error) {
	all := files{}
	for _, root := range []string{"docs", "artifacts/examples", "artifacts/kustomize", "SECURITY.md"} {
		found, err := read(repository, root, hasExtension(".md", ".yaml"))
		if err != nil {
			return nil, err
		}
		for name, f := range found {
			all[name] = file{content: bytes.ReplaceAll(f.content, []byte(agentTag+"dev"), []byte(agentTag+o.version))}
		}
	}
	text, err := fs.ReadFile(repository, guide)
	all["README.md"] = file{content: relativeLink.ReplaceAllFunc(text, func(link []byte) []byte {
		return []byte("](" + path.Join(path.Dir(guide), string(relativeLink.FindSubmatch(link)[1])) + ")")
	})}
	return all, err
}
