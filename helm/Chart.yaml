apiVersion: v2
name: longshore
description: Loads each new file in a bucket into a Delta table, exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
