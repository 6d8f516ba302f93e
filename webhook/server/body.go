package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/access"
	"checkrein.dev/checkrein/webhook/problem"
)

const (
	// A request costs requestCost and its body, so one namespace has room for about 1,000 small ones or 7 of the largest.
	memoryBudget = 64 << 20
	requestCost  = 32 << 10
	// "[0,{},{}]" grows many times when decoded, so values and objects are charged too. At the cap, any one body still
	// fits, but no second like it.
	valueCost     = 32
	objectCost    = 384
	maxDecodeCost = memoryBudget * 3 / 8
)

var errTooLarge = guard.Problemf(guard.CodeTooLarge, "the body is over %d MiB: send less context", guard.MaxBodyBytes>>20)

// withBody authenticates a request, and then reads its body within its namespace's share of memory.
func (s *server) withBody(handle func(http.ResponseWriter, *http.Request, access.User, []byte) error) problem.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		user, err := s.Authenticator.Authenticate(r)
		if err != nil {
			return err
		}
		memory := share{budget: s.memory, namespace: user.Caller.Namespace}
		defer memory.release()
		body, err := readBody(r, &memory)
		if err != nil {
			return err
		}
		if cost := decodeCost(body); cost > requestCost {
			if err := memory.grow(cost); err != nil {
				return err
			}
		}
		return handle(w, r, user, body)
	}
}

// decodeCost is a quick estimate, which counts punctuation within strings too.
func decodeCost(body []byte) int64 {
	values := bytes.Count(body, []byte(",")) + bytes.Count(body, []byte("["))
	return int64(min(values*valueCost+bytes.Count(body, []byte("{"))*objectCost, maxDecodeCost))
}

// readBody makes a new buffer each time, because a decoded call keeps parts of it past the request.
func readBody(r *http.Request, memory *share) ([]byte, error) {
	if r.ContentLength > guard.MaxBodyBytes {
		return nil, errTooLarge
	}
	if err := memory.grow(requestCost + max(r.ContentLength, 0)); err != nil {
		return nil, err
	}
	if r.ContentLength < 0 {
		return readChunked(r.Body, memory)
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, readProblem(err)
}

// readChunked pays for a body of unknown length as it comes.
func readChunked(from io.Reader, memory *share) ([]byte, error) {
	var body bytes.Buffer
	for {
		_, err := io.CopyN(&body, from, requestCost)
		switch {
		case body.Len() > guard.MaxBodyBytes:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			return body.Bytes(), nil
		case err != nil:
			return nil, readProblem(err)
		}
		if err := memory.grow(requestCost); err != nil {
			return nil, err
		}
	}
}

func readProblem(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return guard.Problemf(guard.CodeTimeout, "the body did not arrive in time: send it all at once")
	default:
		return guard.Problemf(guard.CodeInvalid, "the body ended early: check its Content-Length")
	}
}
