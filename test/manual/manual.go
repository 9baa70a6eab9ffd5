// Package manual reads the repository's Markdown pages, so that tests can hold them to the product.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
)

// Page is what a test needs of one Markdown file.
type Page struct {
	// Anchors are the headings' fragments, as GitHub makes them.
	Anchors []string
	// Links are the destinations of links and images.
	Links  []string
	Blocks []Block
}

// Block is a fenced block of code, under its nearest heading.
type Block struct{ Heading, Language, Text string }

// Paths lists the pages by their paths from root.
func Paths(root string) (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || path == "dist"):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// Read parses a page.
func Read(path string) (page Page, err error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return page, err
	}
	heading := ""
	document := parser.New(parser.WithExtensions(extension.NewTableParser())).Parse(source)
	err = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			heading = string(node.Source()[0].Bytes(source))
			page.Anchors = append(page.Anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
		case *ast.Link:
			page.Links = append(page.Links, node.Destination.Value(source))
		case *ast.Image:
			page.Links = append(page.Links, node.Destination.Value(source))
		case *ast.CodeBlock:
			language, _ := node.Language(source)
			page.Blocks = append(page.Blocks, Block{heading, language, node.Value.Str(source)})
		}
		return ast.WalkContinue, nil
	})
	return page, err
}
