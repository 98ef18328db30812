// Command registry stands in for a site's image registry in the end-to-end tests. It keeps images in memory.
//
//	registry ADDRESS CERTIFICATE KEY
package main

import (
	"log"
	"net/http"
	"os"

	"github.com/google/go-containerregistry/pkg/registry"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: registry ADDRESS CERTIFICATE KEY")
	}
	log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3], registry.New()))
}
