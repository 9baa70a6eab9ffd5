package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/cmd/cli"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

// errUnfavourable ends a command that ran and has printed an answer other than
// success: "differs", "not ready", "not protected".
var errUnfavourable = cli.ErrUnfavourable

// operator holds the flags of every command that talks to running sites.
type operator struct {
	prod, dr client.Options
	stream   string
	// clients holds the sites by the URLs that sites returns.
	clients map[string]*client.Client
	drURL   string
	json    bool
}

func (o *operator) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	o.prod.Declare(flags, "prod", "the PROD site's API")
	o.dr.Declare(flags, "dr", "the DR site's API")
	flags.StringVar(&o.stream, "stream", "", "the stream's topic, or the `NAME` of its source or sink; needed only where there are several")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
}

// sites returns the URLs of the API at the standby's site and of the other
// one, which is empty if it was not given. --prod and --dr name sites, and
// keep naming them when a switchover has reversed the stream.
func (o *operator) sites(ctx context.Context) (standby, other string, err error) {
	if len(o.dr.URLs) == 0 {
		return "", "", errors.New("name the DR site's API with --dr or LIFEBOAT_DR, such as --dr http://127.0.0.1:8084")
	}
	o.clients = map[string]*client.Client{}
	standby, err = o.add("--dr", o.dr)
	if o.drURL = standby; err != nil || len(o.prod.URLs) == 0 {
		return standby, "", err
	}
	if other, err = o.add("--prod", o.prod); err != nil {
		return "", "", err
	}
	hasSink := func(s recovery.Summary) bool { return len(s.Sinks) > 0 }
	if !o.follows(ctx, standby) && (o.follows(ctx, other) || !o.hasStream(ctx, standby, hasSink) && o.hasStream(ctx, other, hasSink)) {
		return other, standby, nil
	}
	return standby, other, nil
}

func (o *operator) add(flag string, options client.Options) (string, error) {
	site, err := client.New(options)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	o.clients[site.URL] = site
	return site.URL, nil
}

func (o *operator) follows(ctx context.Context, site string) bool {
	return o.hasStream(ctx, site, func(s recovery.Summary) bool { return s.Following })
}

func (o *operator) hasStream(ctx context.Context, site string, such func(recovery.Summary) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var streams []recovery.Summary
	err := o.call(ctx, http.MethodGet, site, "/streams"+o.query(), nil, &streams)
	return err == nil && slices.ContainsFunc(streams, such)
}

// query passes --stream on to the API.
func (o *operator) query() string { return "?stream=" + url.QueryEscape(o.stream) }

// call sends body, unless it is nil, and decodes the reply into into.
func (o *operator) call(ctx context.Context, method, site, path string, body, into any) error {
	return o.clients[site].Call(ctx, method, path, body, into)
}

// print writes result as JSON under --json, and otherwise calls text.
func (o *operator) print(cmd *cobra.Command, result any, text func(io.Writer)) error {
	if !o.json {
		text(cmd.OutOrStdout())
		return nil
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
