//go:build faults

package faults

import (
	"io"
	"net"
	"sync"
	"testing"
)

// cable relays TCP until it is pulled. It then goes silent as a broken network does: nothing is refused or closed.
type cable struct {
	address string
	// pulled is locked for writing while nothing passes.
	pulled sync.RWMutex
}

func newCable(t testing.TB, target string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	c := &cable{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go c.relay(near, target)
		}
	}()
	return c
}

func (c *cable) relay(near net.Conn, target string) {
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	go c.carry(near, far)
	c.carry(far, near)
}

func (c *cable) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		c.pulled.RLock()
		_, writeErr := to.Write(buffer[:n])
		c.pulled.RUnlock()
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

// without runs work with the cable pulled.
func (c *cable) without(work func()) {
	c.pulled.Lock()
	defer c.pulled.Unlock()
	work()
}
