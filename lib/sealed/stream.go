package sealed

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
)

const (
	keySize     = 32
	prefixSize  = 4
	counterSize = 8
	tagSize     = 16
)

var (
	errOrder   = errors.New("a frame was replayed, reordered or lost")
	errAltered = errors.New("a frame was altered")
)

// A stream is one direction of a channel. It is not safe for concurrent use.
type stream struct {
	aead   cipher.AEAD
	prefix [prefixSize]byte
	agreed []byte // the digest of the handshake, and so of the binding
	next   uint64
}

func newStream(shared, agreed []byte, direction string) (*stream, error) {
	key, err := hkdf.Key(sha256.New, shared, agreed, label+direction, keySize+prefixSize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key[:keySize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &stream{aead: aead, prefix: [prefixSize]byte(key[keySize:]), agreed: agreed}, err
}

func (s *stream) nonce() []byte { return binary.BigEndian.AppendUint64(s.prefix[:], s.next) }

// seal appends the counter and the encrypted message to dst.
func (s *stream) seal(dst, message []byte) []byte {
	dst = s.aead.Seal(binary.BigEndian.AppendUint64(dst, s.next), s.nonce(), message, s.agreed)
	s.next++
	return dst
}

// open takes only the very next thing that the other end sealed.
func (s *stream) open(sealed []byte) ([]byte, error) {
	if len(sealed) < counterSize {
		return nil, errAltered
	}
	if binary.BigEndian.Uint64(sealed) != s.next {
		return nil, errOrder
	}
	message, err := s.aead.Open(nil, s.nonce(), sealed[counterSize:], s.agreed)
	if err != nil {
		return nil, errAltered
	}
	s.next++
	return message, nil
}
