package gen

import (
	"fmt"
	"regexp"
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
	code   *code
	common string // the crate of the types, as Rust spells it
	tokens []string
	// supplied holds the names that the code defines, or imports from other crates.
	supplied map[string]bool
	// roots holds the names with which a path may start: crates, modules and imports.
	roots map[string]bool
	// importsUnknown is set if the code imports all the names of another crate, or includes a file.
	importsUnknown bool
	problems       []string
}

var (
	manifestWord = regexp.MustCompile(`[\pL\pN_-]+`)
	// addressFunction matches the names that Record.AddressFunctions gives for the usual protocols, and not the user's get_ip_address.
	addressFunction = regexp.MustCompile(`^.+_(mqtts?|wss?|websocket|knx)_address(_\d+)?$`)
)

// OutdatedReferences says where the texts of a crate use a type, key, field, function or crate that the design no longer has.
func (out Output) OutdatedReferences(manifest string, texts []string) []string {
	r := &references{code: out.code, common: wiring.InRust(out.code.Common), supplied: map[string]bool{}, roots: map[string]bool{}}
	r.roots[r.common] = true
	for _, p := range out.code.Programs {
		r.roots[p.Library()] = true
	}
	for _, word := range manifestWord.FindAllString(manifest, -1) {
		r.roots[wiring.InRust(word)] = true
	}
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
	case "mod", "as":
		r.roots[r.at(i+1)] = true
		r.supplied[r.at(i+1)] = true
	case "struct", "type", "trait", "union", "fn", "let":
		r.supplied[r.at(i+1)] = true
	case "<":
		if r.at(i-1) == "impl" || slices.Contains([]string{"struct", "type", "trait", "union", "fn"}, r.at(i-2)) {
			r.learnGenerics(i)
		}
	case "enum":
		for _, token := range r.through(i, "}") {
			r.supplied[token] = true
		}
	case "use":
		statement := r.through(i, ";")
		isOurs := slices.Contains([]string{r.common, "crate", "super", "self", "tasks", "runtime"}, r.at(i+1))
		for j, token := range statement {
			r.roots[token] = r.roots[token] || j > 1 // the word after `use` is not imported itself
			r.supplied[token] = r.supplied[token] || !isOurs
			r.importsUnknown = r.importsUnknown || token == "*" && !isOurs
		}
	case "include", "include_proto":
		r.importsUnknown = true
	case ":":
		r.supplied[r.at(i-1)] = true // a field, a parameter or a constant
	}
}

// learnGenerics notes the generic types that are declared in the angle brackets which open at i.
func (r *references) learnGenerics(i int) {
	depth := 0
	for j := i; j < len(r.tokens); j++ {
		switch r.tokens[j] {
		case "<":
			depth++
		case ">", ">=":
			depth--
		}
		if depth == 0 {
			return
		}
		if depth == 1 && (r.tokens[j] == "<" || r.tokens[j] == ",") {
			r.supplied[r.at(j+1)] = true
		}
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
	if inPath && !ofCommon || r.at(i-1) == "." {
		return
	}
	if name == "match" {
		r.checkArms(i)
	}
	startsPath := r.at(i+1) == "::" && r.at(i+2) != "<" // a call with generic arguments has :: too
	mayBeImported := r.importsUnknown && r.at(i-1) != "use"
	if startsPath && !r.roots[name] && !mayBeImported {
		r.checkCrate(name, r.at(i+2))
	}
	stem, isKeys := strings.CutSuffix(name, "Key")
	isKeys = isKeys && r.code.values[stem+"Value"]
	if r.supplied[name] && (!ofCommon || !isKeys) {
		return
	}
	isLostType := looksGenerated(name) && !r.code.values[name] && !isKeys
	isLostFunction := (ofCommon || r.at(i+1) == "(") && addressFunction.MatchString(name) && !r.hasAddressFunction(name)
	switch {
	case isKeys && r.at(i+1) == "::":
		r.checkVariant(name, r.at(i+2))
	case (isLostType || isLostFunction) && (ofCommon || !r.importsUnknown):
		r.problem("names `%s`, which the design does not have", name)
	}
}

// checkCrate reports a path that starts with the former name of a generated crate.
// It is given a start that the crate's Cargo.toml and code do not have, and the word after that.
func (r *references) checkCrate(name, member string) {
	mayBeCrate := model.IsIdent(name) && name == strings.ToLower(name)
	switch {
	case strings.HasSuffix(name, "_common"):
		r.problem("names the crate `%s`: write `%s`", name, r.common)
	case strings.HasSuffix(name, "_runtime"):
		r.problem("names the crate `%s`: write `%s`", name, wiring.InRust(r.code.Runtime))
	case mayBeCrate && (member == "offline" || member == "deployed"):
		r.problem("names the crate `%s`, which the design does not have: write the new name of that binary", name)
	}
}

func (r *references) hasAddressFunction(name string) bool {
	return slices.ContainsFunc(r.code.Records, func(def record) bool { return slices.Contains(def.AddressFunctions(), name) })
}

// checkArms reports the keys that the match at i leaves out, if each of its arms is for keys of one record.
func (r *references) checkArms(i int) {
	keys, covered := "", map[string]bool{}
	depth := 0
	for j := i; j < len(r.tokens); j++ {
		token := r.tokens[j]
		depth += rustcode.Nesting(token)
		if depth <= 0 && token == "}" {
			break
		}
		if depth != 1 || token != "=>" && token != "|" {
			continue
		}
		covered[r.at(j-1)] = true
		if token == "=>" {
			if r.at(j-2) != "::" || keys != "" && keys != r.at(j-3) {
				return // this arm may take the other keys
			}
			keys = r.at(j - 3)
		}
	}
	for _, def := range r.code.Records {
		if model.CanonicalIdent(def.KeyType()) != keys || r.supplied[keys] {
			continue
		}
		for _, variant := range def.KeyVariants {
			if name := model.CanonicalIdent(model.Pascal(variant)); !covered[name] {
				r.problem("has a match without an arm for `%s::%s`: add one", keys, name)
			}
		}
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
