package pipeline

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"aimpipe/internal/fault"
)

// Resource is a document that a client can read by its address.
type Resource struct {
	// URI is the address, or a template with one variable, such as scheme://{+path}/records.
	URI                     string
	Name, Description, MIME string
	// Read gets the variable's value, percent-decoded.
	Read func(c *Call, value string) ([]Content, error)
	// List gives the values of a template's variable that exist now. May be nil.
	List func(*Call) []string
}

// Content is one part of a resource.
type Content struct{ MIME, Text string }

// Prompt is a text that a user can start a conversation with.
type Prompt struct{ Name, Description, Text string }

// AddResources registers resources. An address is tried on the fixed ones first, then on the templates in order.
func (r *Registry) AddResources(resources ...Resource) {
	r.resources = append(r.resources, resources...)
}

// SetPrompts names the function that is asked whenever prompts are wanted. A later prompt in its
// list replaces an earlier one of that name.
func (r *Registry) SetPrompts(list func(*Call) []Prompt) { r.prompts = list }

// IsTemplate reports whether the URI has a variable.
func (res Resource) IsTemplate() bool { return strings.Contains(res.URI, "{") }

// around returns the text on either side of a template's variable.
func (res Resource) around() (before, after string) {
	before, after, _ = strings.Cut(res.URI, "{")
	_, after, _ = strings.Cut(after, "}")
	return before, after
}

// Resources returns the resources as they were registered, without any I/O.
func (r *Registry) Resources() []Resource { return slices.Clone(r.resources) }

// HasPrompts reports whether [Registry.SetPrompts] has been called.
func (r *Registry) HasPrompts() bool { return r.prompts != nil }

// runOutsideSteps gives code that belongs to no list of steps a call of its own, and supervises it as it would an op.
func runOutsideSteps[T any](ctx context.Context, r *Registry, caller Caller, do func(*Call) (T, error)) (T, *Error) {
	run := r.newRun(ctx, caller)
	defer run.close()
	c := run.call()
	value, err := supervised(c, func() (T, error) { return do(c) })
	if err != nil {
		return value, asError(err)
	}
	return value, nil
}

// FindResources returns one resource for each value that the templates' variables have now.
func (r *Registry) FindResources(ctx context.Context, caller Caller) []Resource {
	var found []Resource
	for _, template := range r.resources {
		if template.List == nil {
			continue
		}
		before, after := template.around()
		values, _ := runOutsideSteps(ctx, r, caller, func(c *Call) ([]string, error) { return template.List(c), nil }) // a failure is in the log
		for _, value := range values {
			one := template
			one.URI, one.Name = before+(&url.URL{Path: value}).EscapedPath()+after, template.Name+": "+value
			found = append(found, one)
		}
	}
	return found
}

// ReadResource reads the resource at uri.
func (r *Registry) ReadResource(ctx context.Context, caller Caller, uri string) ([]Content, *Error) {
	resource, value, ok := r.matchResource(uri)
	if !ok {
		return nil, fault.New(fault.CodeNotFound, "there is no resource %s", fault.Quote(uri))
	}
	return runOutsideSteps(ctx, r, caller, func(c *Call) ([]Content, error) { return resource.Read(c, value) })
}

func (r *Registry) matchResource(uri string) (resource Resource, value string, ok bool) {
	if i := slices.IndexFunc(r.resources, func(res Resource) bool { return res.URI == uri }); i >= 0 {
		return r.resources[i], "", true
	}
	for _, template := range r.resources {
		before, after := template.around()
		rest, starts := strings.CutPrefix(uri, before)
		rest, ends := strings.CutSuffix(rest, after)
		if value, err := url.PathUnescape(rest); template.IsTemplate() && starts && ends && value != "" && err == nil {
			return template, value, true
		}
	}
	return Resource{}, "", false
}

// Prompts returns the prompts that there are now.
func (r *Registry) Prompts(ctx context.Context, caller Caller) ([]Prompt, *Error) {
	return runOutsideSteps(ctx, r, caller, func(c *Call) (prompts []Prompt, _ error) {
		for _, prompt := range r.prompts(c) {
			prompts = append(slices.DeleteFunc(prompts, func(p Prompt) bool { return p.Name == prompt.Name }), prompt)
		}
		return prompts, nil
	})
}
