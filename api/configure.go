package api

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/control"
)

type createBody struct {
	Name         string     `json:"name"`
	Config       sentConfig `json:"config"`
	InitialState string     `json:"initial_state"`
}

var initialStates = map[string]control.Target{
	"": control.Started, "RUNNING": control.Started, "PAUSED": control.Paused, "STOPPED": control.Stopped,
}

func (s *server) create(r *http.Request) (reply, error) {
	var body createBody
	if err := decode(r, &body); err != nil {
		return reply{}, err
	}
	values, err := body.Config.whole()
	if err != nil {
		return reply{}, err
	}
	if values == nil {
		return reply{}, problem(http.StatusBadRequest, `the body must be {"name":...,"config":{...}}`)
	}
	initial, known := initialStates[strings.ToUpper(strings.TrimSpace(body.InitialState))]
	if !known {
		return reply{}, problem(http.StatusBadRequest, "initial_state must be RUNNING, PAUSED or STOPPED, not %q", body.InitialState)
	}
	name := cmp.Or(strings.TrimSpace(body.Name), connect.Name.Get(values))
	saved, err := s.plane.Create(r.Context(), name, values, initial)
	return savedReply(r, saved, err)
}

func (s *server) putConfig(r *http.Request) (reply, error) {
	values, err := decodeConfig(r)
	if err != nil {
		return reply{}, err
	}
	saved, err := s.plane.Put(r.Context(), nameOf(r), values)
	return savedReply(r, saved, err)
}

func (s *server) patchConfig(r *http.Request) (reply, error) {
	var patch sentConfig
	if err := decode(r, &patch); err != nil {
		return reply{}, err
	}
	saved, err := s.plane.Patch(r.Context(), nameOf(r), patch.values, patch.nulls)
	return savedReply(r, saved, err)
}

func savedReply(r *http.Request, saved control.Saved, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	noteInAudit(r, "connector", saved.Name)
	noteInAudit(r, "keys", saved.Changed)
	info := infoOf(saved.Connector)
	for _, warning := range saved.Warnings {
		info.Warnings = append(info.Warnings, warning.String())
	}
	if !saved.Created {
		return ok(info)
	}
	return reply{status: http.StatusCreated, body: info, location: visitorOf(r).Base + "/connectors/" + url.PathEscape(saved.Name)}, nil
}
