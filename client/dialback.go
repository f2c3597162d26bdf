package client

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"cortex/client/files"
	"cortex/lib/wire"
)

// dialBack answers open-stream and open-file-stream. It dials before it knows whether it can serve,
// so that a refusal reaches the hub at once.
func (c *connection) dialBack(ctx context.Context, m wire.OpenStream) {
	config := c.config
	config.URL = config.URL.ResolveReference(&url.URL{Path: wire.DialBackPath, RawQuery: url.Values{wire.DialBackQuery: {m.ID}}.Encode()})
	socket, err := c.dial(ctx, config)
	if err != nil {
		slog.Warn("cannot dial back", "error", err)
		return
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	stream, hubClosed := &wire.DialBack{Conn: socket}, make(chan struct{})
	local, err := openLocal(ctx, m)
	// Reading goes on to the hub's own close: closing first, with bytes unread, could lose our last ones.
	go func(opened bool) {
		defer close(hubClosed)
		if opened {
			defer func() { _ = local.Close() }()
			_, _ = io.Copy(local, stream)
		}
		_, _ = io.Copy(io.Discard, stream)
	}(err == nil)
	if err != nil {
		err = fmt.Errorf("open failed: %w", err)
	} else if _, err = io.Copy(stream, local); err != nil {
		err = fmt.Errorf("read failed: %w", err)
	}
	stream.End(err)
	select {
	case <-hubClosed:
	case <-time.After(time.Minute):
	}
}

// openLocal opens the file or the port that the hub asked for.
func openLocal(ctx context.Context, m wire.OpenStream) (io.ReadWriteCloser, error) {
	if m.Type == wire.TypeOpenFileStream {
		file, _, err := files.OpenRegular(m.Path)
		return file, err
	}
	if !slices.Contains([]string{"127.0.0.1", "localhost", "::1", "[::1]"}, m.Host) || m.Port < wire.MinStreamPort {
		return nil, fmt.Errorf("only loopback ports from %d up can be reached", wire.MinStreamPort)
	}
	return dialLoopback(ctx, m.Port)
}
