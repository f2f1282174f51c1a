apiVersion: v2
name: priorwatch
description: True class prevalence from a classifier's scores on Kafka
type: application
version: 0.1.0
appVersion: "0.1.0"
