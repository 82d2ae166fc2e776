package cli

import (
	"encoding/json"
	"strings"

	"aimpipe/internal/fault"
	"aimpipe/internal/rawjson"
)

// assignments turns k=text and k:=JSON into an object. An op converts text where a param's type says so.
func assignments(args []string) (string, error) {
	var object rawjson.Object
	seen := map[string]bool{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch {
		case !ok || name == "":
			return "", usageError("%q is not an assignment", arg).WithHint("write name=text or name:=JSON")
		case seen[name]:
			return "", usageError("%s is given twice", name).WithHint("give it once; write a list as name:=[...]")
		case isJSON && !json.Valid([]byte(value)):
			return "", usageError("the value of %s is not JSON: %s", name, fault.Preview(value)).
				WithHint(`quote it for the shell, as in '%s:={"a":1}', or write %[1]s=text`, name)
		case !isJSON:
			value = rawjson.Quote(value)
		}
		object.Add(name, value)
		seen[name] = true
	}
	return object.String(), nil
}
