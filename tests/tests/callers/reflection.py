"""Calls a gRPC method that it learns through reflection: ADDRESS SERVICE/METHOD JSON."""

import sys

import grpc
from google.protobuf import descriptor_pool, json_format, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

address, path, request = sys.argv[1:]
service, name = path.split("/")
with grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel:
    database = ProtoReflectionDescriptorDatabase(channel)
    assert service in database.get_services(), f"{service} is not listed"
    method = descriptor_pool.DescriptorPool(database).FindServiceByName(service).FindMethodByName(name)
    Request, Answer = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    call = channel.unary_unary(f"/{path}", Request.SerializeToString, Answer.FromString)
    print(json_format.MessageToJson(call(json_format.Parse(request, Request()), timeout=30)))
