package cache

import (
	"net/http"
	"strconv"
	"strings"
)

// minGzipBytes is the size below which compression saves no packet.
const minGzipBytes = 1024

// ServeHTTP answers with the bytes of hccl.json, or with 304 to a client that has them.
func (s *Snapshot) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	header := w.Header()
	header.Set("ETag", s.ETag())
	header.Add("Vary", "Accept-Encoding")
	for _, known := range headerValues(request, "If-None-Match") {
		if known == "*" || strings.TrimPrefix(known, "W/") == s.ETag() {
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}

	body := s.Table.JSON
	if len(body) >= minGzipBytes && acceptsGzip(request) {
		body = s.Gzipped()
		header.Set("Content-Encoding", "gzip")
	}
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // A write fails only if the client has disconnected.
}

func acceptsGzip(request *http.Request) bool {
	for _, offer := range headerValues(request, "Accept-Encoding") {
		if coding, weight, _ := strings.Cut(offer, ";"); strings.TrimSpace(coding) == "gzip" {
			quality, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || quality > 0
		}
	}
	return false
}

// headerValues returns the items of a header that is a comma-separated list.
func headerValues(request *http.Request, header string) []string {
	var items []string
	for _, line := range request.Header.Values(header) {
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}
