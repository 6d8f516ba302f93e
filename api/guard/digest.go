package guard

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// DigestArgs returns the SHA-256, in hex, of the canonical form of a call's arguments: see AppendCanonical. Absent
// and null arguments equal {}. Anything but one JSON object with distinct keys is refused.
func DigestArgs(args json.RawMessage) (string, error) {
	if err := checkArgs(args); err != nil {
		return "", err
	}
	var tree map[string]any
	if len(args) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(args))
		decoder.UseNumber()
		if err := decoder.Decode(&tree); err != nil {
			return "", Problemf(CodeInvalid, "args must be a JSON object")
		}
	}
	return DigestTree(tree), nil
}

// DigestTree is DigestArgs for arguments that are already decoded.
func DigestTree(args map[string]any) string {
	sum := sha256.Sum256(AppendCanonical(make([]byte, 0, 512), args))
	return hex.EncodeToString(sum[:])
}

// checkArgs refuses text that two parsers could read differently.
func checkArgs(args json.RawMessage) error {
	if len(args) > 0 && !jsontext.Value(args).IsValid() {
		return Problemf(CodeInvalid, "args must be one JSON value in UTF-8, with no key repeated")
	}
	return nil
}
