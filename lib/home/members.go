package home

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tailscale/hujson"
)

// Member returns the index of a key in an object of a Document, or -1.
func Member(object *hujson.Object, key string) int {
	return slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return m.Name.Value.(hujson.Literal).String() == key })
}

// SetMembers stores values in an object of a Document, and deletes the keys that are nil. New keys
// come last, set off as the last one is, or by gap. A file that was plain JSON stays so.
func SetMembers(object *hujson.Object, gap string, values map[string]any) {
	if n := len(object.Members); n > 0 {
		before := object.Members[n-1].Name.BeforeExtra
		if i := bytes.LastIndexByte(before, '\n'); i >= 0 && len(bytes.TrimSpace(before[i:])) == 0 {
			gap = string(before[i:])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch i := Member(object, key); {
		case values[key] == nil && i >= 0:
			deleteMember(object, i)
		case values[key] == nil:
		case i >= 0:
			object.Members[i].Value.Value = jsonValue(values[key])
		default:
			object.Members = append(object.Members, hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: hujson.Extra(gap), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: jsonValue(values[key])},
			})
		}
	}
}

// Child returns the object or list under a key of an object. It makes an empty one if the key holds anything else.
func Child[T hujson.Object | hujson.Array](object *hujson.Object, key string) *T {
	if Member(object, key) < 0 {
		SetMembers(object, " ", map[string]any{key: json.RawMessage("null")})
	}
	value := &object.Members[Member(object, key)].Value
	child, ok := any(value.Value).(*T)
	if !ok {
		child = new(T)
		value.Value = any(child).(hujson.ValueTrimmed)
	}
	return child
}

func deleteMember(object *hujson.Object, i int) {
	comments := bytes.TrimRight(object.Members[i].Name.BeforeExtra, " \t\r\n")
	object.Members = slices.Delete(object.Members, i, i+1)
	next := &object.AfterExtra
	if i < len(object.Members) {
		next = &object.Members[i].Name.BeforeExtra
	}
	if len(comments) > 0 && !bytes.HasPrefix(bytes.TrimLeft(*next, " \r"), []byte("\n")) {
		comments = slices.Concat(comments, []byte("\n"))
	}
	*next = slices.Concat(comments, *next)
	if i > 0 && i == len(object.Members) { // the comma of the one before would now trail
		last := &object.Members[i-1].Value
		*next, last.AfterExtra = slices.Concat(last.AfterExtra, *next), nil
	}
}

// jsonValue takes strings, numbers, booleans, and valid JSON, which keeps its spacing.
func jsonValue(value any) hujson.ValueTrimmed {
	text, isJSON := value.(json.RawMessage)
	if !isJSON {
		text, _ = json.Marshal(value)
	}
	parsed, _ := hujson.Parse(text)
	return parsed.Value
}

// DeleteElement removes an element from a list of a Document, as SetMembers removes a key.
func DeleteElement(list *hujson.Array, i int) {
	asObject := hujson.Object{AfterExtra: list.AfterExtra}
	for _, element := range list.Elements {
		asObject.Members = append(asObject.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: element.BeforeExtra}, Value: element})
	}
	deleteMember(&asObject, i)
	list.Elements, list.AfterExtra = nil, asObject.AfterExtra
	for _, member := range asObject.Members {
		member.Value.BeforeExtra = member.Name.BeforeExtra
		list.Elements = append(list.Elements, member.Value)
	}
}
