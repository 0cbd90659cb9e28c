package bench

import (
	"net"
	"sync"
	"testing"
	"time"
)

// link is a shaped path to a registry. Rates are in bytes a second.
type link struct {
	name                 string
	roundTrip            time.Duration
	total, perConnection float64
}

var (
	lan     = link{name: "lan"}
	wan     = link{"wan", 40 * time.Millisecond, 50 * mb, 0}
	proxied = link{"proxied", 40 * time.Millisecond, 50 * mb, 5 * mb}
)

// to returns the address at which host is reached over the link.
func (l link) to(b *testing.B, host string) string {
	if l.roundTrip == 0 {
		return host
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { listener.Close() })
	up, down := &pace{rate: l.total}, &pace{rate: l.total}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(l.roundTrip) // TCP's own handshake
				server, err := net.Dial("tcp", host)
				if err != nil {
					client.Close()
					return
				}
				go l.relay(server, client, up)
				l.relay(client, server, down)
			}()
		}
	}()
	return listener.Addr().String()
}

// pace hands out the times at which bytes have passed a wire of some rate.
type pace struct {
	rate float64
	mu   sync.Mutex
	free time.Time
}

func (p *pace) pass(n int) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); p.free.Before(now) {
		p.free = now
	}
	if p.rate > 0 {
		p.free = p.free.Add(time.Duration(float64(n) / p.rate * float64(time.Second)))
	}
	return p.free
}

func (l link) relay(to, from net.Conn, shared *pace) {
	type packet struct {
		data    []byte
		arrival time.Time
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.arrival))
			if _, err := to.Write(p.data); err != nil {
				from.Close()
			}
		}
	}()
	defer close(inFlight)
	own, buffer := &pace{rate: l.perConnection}, make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		sent := shared.pass(n)
		if ownSent := own.pass(n); ownSent.After(sent) {
			sent = ownSent
		}
		inFlight <- packet{append([]byte(nil), buffer[:n]...), sent.Add(l.roundTrip / 2)}
		// A short queue keeps the wire full although timers are late.
		time.Sleep(time.Until(sent) - 5*time.Millisecond)
	}
}
