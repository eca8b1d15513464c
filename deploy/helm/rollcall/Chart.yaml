apiVersion: v2
name: rollcall
description: A service registry and configuration centre for Nacos clients
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
