// Bare is the baseline of `rollcall bench`: a grpc-go server at its defaults that
// gives one fixed reply to every call, and reads nothing. What it costs is the
// cost of the transport.
//
//	go run ./internal/cli/bench/bare -listen 127.0.0.1:9848
package main

import (
	"context"
	"flag"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func main() {
	address := flag.String("listen", "127.0.0.1:9848", "gRPC address: 1000 above the port that `rollcall bench` is given")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(serve(listener))
}

func serve(listener net.Listener) error {
	encoded, err := wire.Codec{}.Marshal(&wire.Payload{
		Type: wire.TypeServerCheckResponse,
		Body: []byte(`{"resultCode":200,"errorCode":0,"success":true,"fixedReply":true}`),
	})
	if err != nil {
		return err
	}
	// To the default codec, a payload is an empty message with unknown fields.
	reply := new(emptypb.Empty)
	reply.ProtoReflect().SetUnknown(encoded.Materialize())
	answer := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		return reply, decode(new(emptypb.Empty))
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: wire.UnaryService,
		Methods:     []grpc.MethodDesc{{MethodName: wire.UnaryMethod, Handler: answer}},
	}, nil)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: wire.StreamService,
		Streams:     []grpc.StreamDesc{{StreamName: wire.StreamMethod, Handler: hold, ServerStreams: true, ClientStreams: true}},
	}, nil)
	return server.Serve(listener)
}

func hold(_ any, stream grpc.ServerStream) (err error) {
	for err == nil {
		err = stream.RecvMsg(new(emptypb.Empty))
	}
	return err
}
