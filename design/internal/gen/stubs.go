package gen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"aimpipe/design/internal/rustcode"
	"aimpipe/design/internal/wiring"
)

// stub is a function of tasks.rs as it is first written.
type stub struct {
	*wiring.Function
	// Prefix stands before the design's types.
	Prefix string
}

// Stubs lists the functions of a new tasks.rs.
func (p *program) Stubs() (stubs []stub) {
	for _, f := range p.Functions {
		if f.Called {
			stubs = append(stubs, stub{Function: f})
		}
	}
	return stubs
}

// rustfmtWidth is the longest line that rustfmt leaves whole.
const rustfmtWidth = 100

// Signature declares the function as lib.rs calls it, in the layout of rustfmt.
func (s stub) Signature() (string, error) {
	for _, typ := range append(slices.Clip(s.Inputs), s.Output) {
		if _, err := ident(typ); typ != "" && err != nil {
			return "", err
		}
	}
	line := s.signature("", ", ", "")
	if utf8.RuneCountInString(line+" {") <= rustfmtWidth {
		return line, nil
	}
	return s.signature("\n    ", ",\n    ", ",\n"), nil
}

func (s stub) signature(before, between, after string) string {
	name, _ := ident(s.Name) // the wiring declares no other function
	parameters := before + strings.Join(s.Parameters(s.Prefix), between) + after
	if s.Kind == wiring.Transform {
		return fmt.Sprintf("pub fn %s(%s) -> Option<%s>", name, parameters, s.Prefix+s.Output)
	}
	return fmt.Sprintf("pub async fn %s(%s)", name, parameters)
}

// stubBody matches the body of a stub, without its white space. It has every line that stub.rs.tmpl
// has written in any release, so a line that leaves the template must stay here.
var stubBody = regexp.MustCompile(`^\{(` + strings.Join([]string{
	`//TODO:callproducer\.produce\(value\)foreachnewvalue(\.|,orleavethisasitis//if[^/]+feedsthisrecordtoo\.)`,
	`//crate::serving::producer::<[^/]+>\(\)letsitfeedthatrecordtoo\.`,
	`let_=(\(ctx,producer\)|input|ctx|&producer|event\.as_input::<[^/;]+>\(\));`,
	`//TODO:returnSome\(value\)toproduceit\.let_=input;None`,
	`whileletOk\(event\)=events\.recv\(\)\.await\{//TODO:combinetheinputsandcallproducer\.produce\(value\)\.`,
	`letmutreader=consumer\.subscribe\(\);loop\{matchreader\.recv\(\)\.await\{//TODO:actonthevalue\.`,
	`Ok\(value\)=>tracing::info!\(key=crate::serving::key\(\),\?value\),`,
	`Err\(aimdb_core::DbError::BufferLagged\{\.\.\}\)=>continue,Err\(_\)=>break,`,
	`//Nothingcallsthisuntilthedesigngivesthetaskinputsoroutputs\.`,
	`\}`,
}, "|") + `){2,}$`)

// stubHead matches what stands before the body of a stub: no comment, and no attribute of the user's.
var stubHead = regexp.MustCompile(`^(#\[doc="(\\.|[^"\\])*"\])?(#\[allow\(dead_code\)\])?pub(async)?fn[^{/]+`)

// isUntouchedStub reports whether aimpipe wrote a function and nobody has changed it, but for its layout.
func isUntouchedStub(item rustcode.Item) bool {
	text := strings.Join(strings.Fields(item.Text), "")
	head := stubHead.FindString(text)
	return head != "" && stubBody.MatchString(text[len(head):]) && strings.Contains(text[len(head):], "//")
}
