package informers

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// podPath is a part of a pod. Lists do not show in it: "Status.Conditions.Type" is the type of any condition.
type podPath struct {
	fields string
	// key is set for a label or an annotation.
	key string
}

func (p podPath) String() string { return strings.TrimSpace(p.fields + " " + p.key) }

func (p podPath) child(field string) podPath {
	return podPath{fields: strings.TrimPrefix(p.fields+"."+field, ".")}
}

// podTypes are the types whose values are always part of a pod. A PodSpec is not, because templates have one too.
var podTypes = map[string]podPath{
	"k8s.io/api/core/v1.Pod":             {},
	"k8s.io/api/core/v1.PodStatus":       {fields: "Status"},
	"k8s.io/api/core/v1.ContainerStatus": {fields: "Status.ContainerStatuses"},
}

type podRead struct {
	position string
	path     podPath
}

// podReadFinder follows the parts of a pod through variables and arguments, but not through results or structs.
type podReadFinder struct {
	fileSet *token.FileSet
	info    *types.Info
	// variables holds the variables and parameters that are given a part of a pod.
	variables map[string]podPath
}

// findPodReads returns every place where some packages read a field, or a constant label or annotation, of a pod.
func findPodReads(t *testing.T, patterns ...string) (reads []podRead) {
	f := podReadFinder{fileSet: token.NewFileSet(), variables: map[string]podPath{}}
	files := f.load(t, patterns)
	for known := -1; known < len(f.variables); {
		known = len(f.variables)
		reads = nil
		for _, file := range files {
			for node := range ast.Preorder(file) {
				f.followAssignments(node)
				if path, ok := f.readBy(node); ok {
					reads = append(reads, podRead{f.fileSet.Position(node.Pos()).String(), path})
				}
			}
		}
	}
	return reads
}

// load parses and type-checks packages. It leaves out package render, whose pods do not come from a cache.
func (f *podReadFinder) load(t *testing.T, patterns []string) (all []*ast.File) {
	const format = "{{.ImportPath}}\t{{.Export}}{{if not .DepOnly}}{{range .GoFiles}}\t{{$.Dir}}/{{.}}{{end}}{{end}}"
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", format)
	list.Args = append(list.Args, patterns...)
	list.Stderr = os.Stderr
	output, err := list.Output()
	require.NoError(t, err)

	exports := map[string]string{}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	config := types.Config{Importer: importer.ForCompiler(f.fileSet, "gc", open)}
	f.info = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{},
		Defs:  map[*ast.Ident]types.Object{},
		Uses:  map[*ast.Ident]types.Object{},
	}
	for line := range strings.Lines(string(output)) { // Each package comes after its imports.
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path := columns[0]
		exports[path] = columns[1]
		if strings.HasSuffix(path, "/controller/render") {
			continue
		}
		var files []*ast.File
		for _, name := range columns[2:] {
			file, err := parser.ParseFile(f.fileSet, name, nil, 0)
			require.NoError(t, err)
			files = append(files, file)
		}
		_, err := config.Check(path, f.fileSet, files, f.info)
		require.NoError(t, err)
		all = append(all, files...)
	}
	return all
}

func (f *podReadFinder) followAssignments(node ast.Node) {
	switch node := node.(type) {
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			f.assign(f.variableOf(node.Lhs[i]), value)
		}
	case *ast.RangeStmt:
		f.assign(f.variableOf(node.Value), node.X)
	case *ast.CallExpr:
		if signature, ok := f.info.TypeOf(node.Fun).(*types.Signature); ok {
			for i := range min(len(node.Args), signature.Params().Len()) {
				f.assign(f.idOf(signature.Params().At(i)), node.Args[i])
			}
		}
	}
}

func (f *podReadFinder) assign(variable string, value ast.Expr) {
	if path, ok := f.pathOf(value); ok && variable != "" {
		f.variables[variable] = path
	}
}

func (f *podReadFinder) variableOf(expression ast.Expr) string {
	name, _ := expression.(*ast.Ident)
	return f.idOf(f.info.ObjectOf(name))
}

// idOf identifies a variable by its declaration, which is the same in its own package and in an imported copy.
func (f *podReadFinder) idOf(object types.Object) string {
	if object == nil || object.Pkg() == nil {
		return ""
	}
	at := f.fileSet.Position(object.Pos())
	return fmt.Sprintf("%s/%s:%d:%s", object.Pkg().Path(), filepath.Base(at.Filename), at.Line, object.Name())
}

// readBy returns the part of a pod that a selector, a getter or a constant key reads.
func (f *podReadFinder) readBy(node ast.Node) (podPath, bool) {
	switch node := node.(type) {
	case *ast.SelectorExpr:
		field, isGetter := strings.CutPrefix(node.Sel.Name, "Get")
		_, isField := f.info.Uses[node.Sel].(*types.Var)
		if path, ok := f.pathOf(node.X); ok && (isField || isGetter) {
			return path.child(field), true
		}
	case *ast.IndexExpr:
		path, ok := f.pathOf(node.X)
		key := f.info.Types[node.Index].Value
		if ok && key != nil && key.Kind() == constant.String {
			path.key = constant.StringVal(key)
			return path, true
		}
	}
	return podPath{}, false
}

// pathOf returns the part of a pod that an expression stands for.
func (f *podReadFinder) pathOf(expression ast.Expr) (podPath, bool) {
	if path, ok := podTypes[strings.TrimPrefix(fmt.Sprint(f.info.TypeOf(expression)), "*")]; ok {
		return path, true
	}
	switch expression := ast.Unparen(expression).(type) {
	case *ast.Ident:
		path, ok := f.variables[f.variableOf(expression)]
		return path, ok
	case *ast.UnaryExpr:
		return f.pathOf(expression.X)
	case *ast.StarExpr:
		return f.pathOf(expression.X)
	case *ast.IndexExpr:
		return f.pathOf(expression.X)
	case *ast.CallExpr:
		return f.readBy(expression.Fun)
	default:
		return f.readBy(expression)
	}
}
