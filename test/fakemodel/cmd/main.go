// This program serves a scripted model, for tests that cannot run one in their own process.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"

	"github.com/go-json-experiment/json"

	"checkrein.dev/checkrein/test/fakemodel"
)

func main() {
	address := flag.String("listen", "127.0.0.1:0", "the address to listen on")
	text := flag.String("scripts", "[]", `the scripts, as in [{"match": "refund", "turns": [{"calls": [{"tool": "a", "args": {}}]}]}]`)
	flag.Parse()

	var scripts []fakemodel.Script
	if err := json.Unmarshal([]byte(*text), &scripts, json.RejectUnknownMembers(true)); err != nil {
		log.Fatalf("-scripts: %v", err)
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving on http://%s", listener.Addr())
	log.Fatal(http.Serve(listener, fakemodel.New(scripts...)))
}
