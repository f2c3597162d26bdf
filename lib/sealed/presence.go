package sealed

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"

	"cortex/lib/wire"
)

// A greeting is each of a socket's first three messages: the hub's challenge, the computer's
// presence, and the hub's acknowledgement.
type greeting struct {
	Version      int               `json:"version"`
	Nonce        []byte            `json:"nonce,omitempty"`
	Capabilities wire.Capabilities `json:"capabilities,omitempty"`
	Signature    []byte            `json:"signature,omitempty"`
}

// Welcome begins a socket on the hub. The capabilities are those that the computer offers now, less any
// that it was not granted at its pairing.
func Welcome(link Link, keys Keys, granted wire.Capabilities) (*Socket, error) {
	nonce := newNonce()
	if err := greet(link, greeting{Nonce: nonce}); err != nil {
		return nil, err
	}
	presence, err := readGreeting(link)
	if err != nil {
		return nil, err
	}
	challenge := transcript("socket", nonce, presence.Nonce)
	if !ed25519.Verify(keys.Peer, transcript("presence", challenge, names(presence.Capabilities)), presence.Signature) {
		return nil, errSignature
	}
	agreed := presence.Capabilities & granted
	signature := ed25519.Sign(keys.Own, transcript("welcome", challenge, names(agreed)))
	return newSocket(link, keys, challenge, agreed), greet(link, greeting{Capabilities: agreed, Signature: signature})
}

// Join begins a socket on a computer.
func Join(link Link, keys Keys, offered wire.Capabilities) (*Socket, error) {
	first, err := readGreeting(link)
	if err != nil {
		return nil, err
	}
	nonce := newNonce()
	challenge := transcript("socket", first.Nonce, nonce)
	signature := ed25519.Sign(keys.Own, transcript("presence", challenge, names(offered)))
	if err := greet(link, greeting{Nonce: nonce, Capabilities: offered, Signature: signature}); err != nil {
		return nil, err
	}
	welcome, err := readGreeting(link)
	switch {
	case err != nil:
		return nil, err
	case !ed25519.Verify(keys.Peer, transcript("welcome", challenge, names(welcome.Capabilities)), welcome.Signature):
		return nil, errSignature
	case !offered.Has(welcome.Capabilities):
		return nil, fmt.Errorf("the hub counts on %v, which was not offered", welcome.Capabilities&^offered)
	}
	return newSocket(link, keys, challenge, welcome.Capabilities), nil
}

func greet(link Link, g greeting) error {
	g.Version = Version
	text, _ := json.Marshal(g) // cannot fail
	return link.Send(text)
}

func readGreeting(link Link) (g greeting, err error) {
	text, _, err := link.Receive()
	if err != nil {
		return g, err
	}
	if err := json.Unmarshal(text, &g); err != nil {
		return g, fmt.Errorf("malformed greeting: %w", err)
	}
	if g.Version != Version {
		return g, fmt.Errorf("one end speaks version %d of the protocol and the other %d; update the older", g.Version, Version)
	}
	return g, nil
}
