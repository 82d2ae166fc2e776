package gen

import (
	"fmt"
	"slices"
	"strings"

	"aimpipe/design/internal/fielduse"
	"aimpipe/design/internal/model"
	"aimpipe/design/internal/rustcode"
	"aimpipe/design/internal/wiring"
)

// references checks the design's names in the Rust of one crate. Without a compiler it must go by
// their spelling, so it passes over every name that the code itself or another crate may supply.
type references struct {
	code     *code
	common   string // the crate of the types, as Rust spells it
	manifest string
	tokens   []string
	// supplied holds the names that the code defines, or imports from other crates.
	supplied map[string]bool
	modules  map[string]bool
	// importsUnknown is set if the code imports all the names of another crate, or includes a file.
	importsUnknown bool
	problems       []string
}

// OutdatedReferences says where the texts of a crate use a type, key, field or crate that the design no longer has.
func (out Output) OutdatedReferences(manifest string, texts []string) []string {
	r := &references{code: out.code, common: wiring.InRust(out.code.Common), manifest: wiring.InRust(manifest), supplied: map[string]bool{}, modules: map[string]bool{}}
	for _, text := range texts {
		r.tokens = append(r.tokens, rustcode.Tokens(text)...)
	}
	for i := range r.tokens {
		r.learn(i)
	}
	for i := range r.tokens {
		r.check(i)
	}
	return append(r.problems, fielduse.Check(r.tokens, r.common, r.records())...)
}

// records lists the fields of each of the design's structs, unless the code takes that name from elsewhere.
func (r *references) records() map[string][]model.Field {
	records := map[string][]model.Field{}
	for _, record := range r.code.state.Records {
		if name := model.CanonicalIdent(record.ValueType()); !r.supplied[name] {
			records[name] = record.Fields
		}
	}
	return records
}

// at is the token at i, or "" outside the text.
func (r *references) at(i int) string {
	if i < 0 || i >= len(r.tokens) {
		return ""
	}
	return r.tokens[i]
}

func (r *references) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.problems, text) {
		r.problems = append(r.problems, text)
	}
}

// learn notes the names that the statement at i supplies.
func (r *references) learn(i int) {
	switch r.tokens[i] {
	case "mod":
		r.modules[r.at(i+1)] = true
	case "struct", "type", "trait", "union", "as":
		r.supplied[r.at(i+1)] = true
	case "enum":
		for _, token := range r.through(i, "}") {
			r.supplied[token] = true
		}
	case "use":
		statement := r.through(i, ";")
		isOurs := slices.Contains([]string{r.common, "crate", "super", "self", "tasks", "runtime"}, r.at(i+1))
		for _, token := range statement {
			r.supplied[token] = r.supplied[token] || !isOurs
			r.importsUnknown = r.importsUnknown || token == "*" && !isOurs
		}
	case "include", "include_proto":
		r.importsUnknown = true
	case ":":
		r.supplied[r.at(i-1)] = true // a generic type with a bound
	}
}

// through returns the tokens from i to the next closing one that lies outside all brackets.
func (r *references) through(i int, closing string) []string {
	depth := 0
	for j, token := range r.tokens[i:] {
		depth += rustcode.Nesting(token)
		if depth <= 0 && token == closing {
			return r.tokens[i : i+j+1]
		}
	}
	return r.tokens[i:]
}

func (r *references) check(i int) {
	name, inPath := r.tokens[i], r.at(i-1) == "::"
	ofCommon := inPath && r.at(i-2) == r.common
	if inPath && !ofCommon {
		return
	}
	if name != r.common && strings.HasSuffix(name, "_common") && r.at(i+1) == "::" && !strings.Contains(r.manifest, name) && !r.modules[name] {
		r.problem("names the crate `%s`: write `%s`", name, r.common)
	}
	stem, isKeys := strings.CutSuffix(name, "Key")
	isKeys = isKeys && r.code.values[stem+"Value"]
	if r.supplied[name] && (!ofCommon || !isKeys) {
		return
	}
	switch {
	case isKeys && r.at(i+1) == "::":
		r.checkVariant(name, r.at(i+2))
	case !r.code.values[name] && !isKeys && looksGenerated(name) && (ofCommon || !r.importsUnknown):
		r.problem("names `%s`, which the design does not have", name)
	}
}

func looksGenerated(name string) bool {
	stem := strings.TrimSuffix(strings.TrimSuffix(name, "Value"), "Key")
	return stem != name && stem != "" && rustcode.IsWord(name)
}

func (r *references) checkVariant(keys, variant string) {
	isKey := func(declared string) bool { return model.CanonicalIdent(model.Pascal(declared)) == variant }
	hasKey := func(def record) bool {
		return model.CanonicalIdent(def.KeyType()) == keys && slices.ContainsFunc(def.KeyVariants, isKey)
	}
	// A method starts in lower case, and a constant has none.
	isPascal := variant == model.Pascal(variant) && variant != strings.ToUpper(variant)
	if isPascal && !slices.ContainsFunc(r.code.Records, hasKey) {
		r.problem("names `%s::%s`, which the design does not have", keys, variant)
	}
}
