package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// object is a node of the OpenAPI document.
type object = map[string]any

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (s *server) openAPI(*http.Request) (reply, error) {
	paths := map[string]object{}
	for _, route := range slices.Concat(s.routes(), s.localRoutes()) {
		method, path, _ := strings.Cut(route.line, " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = route.operation()
	}
	return ok(object{
		"openapi": "3.1.0", "info": object{"title": "lifeboat", "version": s.Version}, "paths": paths,
		"components": object{"securitySchemes": object{
			"token":       object{"type": "http", "scheme": "bearer"},
			"basic":       object{"type": "http", "scheme": "basic"},
			"certificate": object{"type": "mutualTLS"},
		}},
	})
}

func (r route) operation() object {
	parameters, security, text := []object{}, []object{}, object{"type": "string"}
	for _, match := range pathParameter.FindAllStringSubmatch(r.line, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for _, name := range r.doc.query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": text})
	}
	for _, right := range r.needs.Names() {
		security = append(security, object{"token": []string{right}}, object{"basic": []string{right}}, object{"certificate": []string{right}})
	}
	responses := object{"default": bodyDoc("An error", httpError{})}
	if r.doc.status == nil {
		r.doc.status = []int{http.StatusOK}
	}
	for _, status := range r.doc.status {
		gives := r.doc.gives
		if status == http.StatusNoContent {
			gives = nil
		}
		responses[strconv.Itoa(status)] = bodyDoc(http.StatusText(status), gives)
	}
	operation := object{"summary": r.doc.summary, "parameters": parameters, "security": security, "responses": responses}
	if r.doc.takes != nil {
		operation["requestBody"] = bodyDoc("JSON in UTF-8", r.doc.takes)
	}
	return operation
}

func bodyDoc(description string, sample any) object {
	if sample == nil {
		return object{"description": description}
	}
	schema := schemaOf(reflect.TypeOf(sample), nil)
	return object{"description": description, "content": object{"application/json": object{"schema": schema}}}
}

// schemaOf describes what encoding/json makes of a type. Within lists the structs around it.
func schemaOf(t reflect.Type, within []reflect.Type) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[sentConfig]():
		return object{"type": "object", "additionalProperties": object{"type": []string{"string", "number", "boolean", "null"}}}
	case kind == reflect.Pointer:
		return object{"anyOf": []object{schemaOf(t.Elem(), within), {"type": "null"}}}
	case kind == reflect.Interface || t.Implements(reflect.TypeFor[json.Marshaler]()) || slices.Contains(within, t):
		return object{}
	case kind == reflect.Struct:
		return object{"type": "object", "properties": propertiesOf(t, append(within, t))}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(t.Elem(), within)}
	case kind == reflect.String || kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string"}
	case kind == reflect.Slice || kind == reflect.Array:
		return object{"type": "array", "items": schemaOf(t.Elem(), within)}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return object{"type": "number"}
	}
	return object{"type": "integer"}
}

func propertiesOf(t reflect.Type, within []reflect.Type) object {
	properties := object{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(properties, propertiesOf(field.Type, within))
		case name == "-" || !field.IsExported():
		case name == "":
			properties[field.Name] = schemaOf(field.Type, within)
		default:
			properties[name] = schemaOf(field.Type, within)
		}
	}
	return properties
}
