apiVersion: v2
name: douse
description: Streaming comment moderation. Bring your own Kafka and Redis.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
