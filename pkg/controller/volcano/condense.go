package volcano

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// longMessage is about as much as the job's status can quote.
const longMessage = 900

// aboutOneNode matches an entry of Volcano's list of reasons. The groups are the text before a node's name, the name,
// and the text after it.
var aboutOneNode = regexp.MustCompile(`([:,] 1 [^,]*?node[ <])([a-z0-9][a-z0-9.-]*)([^,.]*)`)

// condense shortens Volcano's list of the reasons why no node fits. Some reasons of Ascend's plugin name their node, so
// Volcano cannot add them up. They come first, and in a large cluster they would push out all the others.
func condense(message string) string {
	if len(message) <= longMessage {
		return message
	}
	// The plugin repeats its reasons after the list.
	list, _, _ := strings.Cut(message, " Reason: ")
	reasonOf := func(match []string) string { return match[1][1:] + match[3] }
	nodes := map[string]sets.Set[string]{}
	repeats := false
	for _, match := range aboutOneNode.FindAllStringSubmatch(list, -1) {
		reason := reasonOf(match)
		if nodes[reason] == nil {
			nodes[reason] = sets.New[string]()
		}
		repeats = nodes[reason].Insert(match[2]).Len() > 1 || repeats
	}
	if !repeats {
		return message
	}
	seen := sets.New[string]()
	return aboutOneNode.ReplaceAllStringFunc(list, func(entry string) string {
		reason := reasonOf(aboutOneNode.FindStringSubmatch(entry))
		switch others := nodes[reason].Len() - 1; {
		case others == 0:
			return entry
		case seen.Has(reason):
			return ""
		default:
			seen.Insert(reason)
			return fmt.Sprintf("%s (and %d more)", entry, others)
		}
	})
}
