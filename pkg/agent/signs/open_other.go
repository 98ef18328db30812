//go:build !unix

package signs

const (
	openNonBlocking = 0
	openNoFollow    = 0
)
