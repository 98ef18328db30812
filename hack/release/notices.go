package main

import (
	"fmt"
	"strings"
)

// notices returns the modules' licences and notices. A text that several modules share is printed once.
func notices(version string, modules []module) []byte {
	out := fmt.Appendf(nil, "The binaries and images of %s %s contain the following software.\n"+
		"%q is the Go runtime and standard library. The texts of the licences and notices follow the list.\n\n",
		server, version, standardLibrary)
	var texts []string
	sources := map[string][]string{}
	for _, m := range modules {
		out = fmt.Appendf(out, "%s %s (%s)\n", m.path, m.version, strings.Join(m.licences, ", "))
		for _, name := range m.legal.names() {
			text := strings.Trim(string(m.legal[name].content), "\n")
			if sources[text] == nil {
				texts = append(texts, text)
			}
			sources[text] = append(sources[text], m.path+" "+m.version+": "+name)
		}
	}
	rule := strings.Repeat("=", 80)
	for _, text := range texts {
		out = fmt.Appendf(out, "\n%s\n%s\n%s\n\n%s\n", rule, strings.Join(sources[text], "\n"), rule, text)
	}
	return out
}
