apiVersion: v2
name: ration
description: A rate-limit service for Envoy and microservices
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [rate-limit, envoy, grpc, redis]
