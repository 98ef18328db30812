package agent

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

// Options is everything that can be set from the command line or the environment.
type Options struct {
	servers, ca    string
	table          string
	dir            string
	tokenFile      string
	terminationLog string
	mode           fs.FileMode
	timeout        time.Duration
	refresh        bool
}

// AddFlags binds the options to flags, and reads the environment.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	o.ca = os.Getenv(tablefile.EnvCA)
	o.mode = 0o644
	flags.StringVar(&o.servers, "servers", os.Getenv(tablefile.EnvServers),
		"`HOST:PORT` of the server, or several with commas (default $"+tablefile.EnvServers+")")
	flags.StringVar(&o.table, "table", "",
		"`NAMESPACE/NAME` of the table that must be this pod's (default whichever is)")
	flags.StringVar(&o.dir, "dir", tablefile.DefaultDir, "directory for hccl.json and version")
	flags.StringVar(&o.tokenFile, "token-file", tablefile.DefaultTokenFile,
		"the pod's projected token, for the audience "+tablefile.Audience)
	flags.StringVar(&o.terminationLog, "termination-log", "/dev/termination-log",
		"file, if it exists, for the reason of a failure")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Minute, "how long to wait for a completed table")
	flags.BoolVar(&o.refresh, "refresh", false,
		"keep the files current for ever, instead of exiting with the first completed table")
	flags.Func("mode", "`permissions` of the files, in octal (default 0644)", func(text string) error {
		mode, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return errors.New("must be like 0640")
		}
		o.mode = fs.FileMode(mode)
		return nil
	})
}

func (o *Options) validate() error {
	if namespace, name, _ := strings.Cut(o.table, "/"); o.table != "" && (namespace == "" || name == "") {
		return fmt.Errorf("--table is %q, not NAMESPACE/NAME", o.table)
	}
	if o.timeout <= 0 {
		return fmt.Errorf("--timeout is %s; it must be above 0", o.timeout)
	}
	return nil
}

func (o *Options) addresses() ([]string, error) {
	if o.servers == "" {
		return nil, fmt.Errorf("give --servers or $%s", tablefile.EnvServers)
	}
	addresses := strings.Split(o.servers, ",")
	for _, address := range addresses {
		_, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, fmt.Errorf("the server %q is not HOST:PORT", address)
		}
	}
	return addresses, nil
}

func (o *Options) caPool() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if pem, err := base64.StdEncoding.DecodeString(o.ca); err != nil || !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("$%s must hold the PEM certificate of the server's CA, in base64", tablefile.EnvCA)
	}
	return pool, nil
}
