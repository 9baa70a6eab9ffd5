package topology

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// hosted puts a proxy before a site's one member, which refuses every command that has
// one of these words, as a hosted service might. It returns the URI.
func (p pipeline) hosted(site stack.Site, words ...string) string {
	listener, err := new(net.ListenConfig).Listen(p.t.Context(), "tcp", "127.0.0.1:0")
	p.must(err)
	p.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if server, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", site.Mongo.Addresses[0]); err == nil {
					defer server.Close()
					go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
					relay(client, server, words)
				}
			}()
		}
	}()
	return "mongodb://" + listener.Addr().String() + "/?directConnection=true"
}

func relay(client, server net.Conn, words []string) {
	for {
		message := make([]byte, 4)
		_, err := io.ReadFull(client, message)
		if err != nil {
			return
		}
		message = append(message, make([]byte, binary.LittleEndian.Uint32(message)-4)...)
		if _, err = io.ReadFull(client, message[4:]); err != nil {
			return
		}
		if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(message, []byte(word+"\x00")) }) {
			_, err = client.Write(refusal(binary.LittleEndian.Uint32(message[4:])))
		} else {
			_, err = server.Write(message)
		}
		if err != nil {
			return
		}
	}
}

func refusal(request uint32) []byte {
	const opMsg, headerBytes = 2013, 21
	body, _ := bson.Marshal(doc("ok", 0, "code", 8000, "errmsg", "not allowed on this plan"))
	var reply []byte
	for _, word := range []uint32{uint32(headerBytes + len(body)), 0, request, opMsg, 0} {
		reply = binary.LittleEndian.AppendUint32(reply, word)
	}
	return append(append(reply, 0), body...)
}
