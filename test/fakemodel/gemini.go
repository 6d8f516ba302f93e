package fakemodel

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

func (m *Model) generateContent(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Contents []struct {
			Role  string `json:"role"`
			Parts []struct {
				Text             string `json:"text"`
				FunctionResponse struct {
					Response jsontext.Value `json:"response"`
				} `json:"functionResponse"`
			} `json:"parts"`
		} `json:"contents"`
		Tools []jsontext.Value `json:"tools"`
	}
	if !decode(w, r, &request) {
		return
	}
	c := conversation{hasTools: len(request.Tools) > 0}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			if response := part.FunctionResponse.Response; response != nil {
				c.results = append(c.results, Result{Text: string(response)})
			} else if content.Role == "user" {
				c.userText += part.Text
			}
		}
	}

	turn, _ := m.next(c)
	var parts []object
	if turn.Text != "" {
		parts = append(parts, object{"text": turn.Text})
	}
	for _, call := range turn.Calls {
		parts = append(parts, object{"functionCall": object{"name": call.Tool, "args": call.Args}})
	}
	answer := object{"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}}}
	if strings.HasSuffix(r.PathValue("method"), ":streamGenerateContent") {
		stream(w, answer)
	} else {
		reply(w, answer)
	}
}
