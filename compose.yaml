# MinIO and Azurite for trying Longshore with config/local-minio.yaml and config/local-azurite.yaml.
# `npm run local` starts the same without Docker. The passwords are public, so the ports stay on loopback.
name: longshore-local

services:
  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: server /data
    environment:
      MINIO_ROOT_USER: longshore
      MINIO_ROOT_PASSWORD: longshore-local
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]

  azurite:
    image: mcr.microsoft.com/azure-storage/azurite:3.35.0
    command: azurite --location /data --blobHost 0.0.0.0 --queueHost 0.0.0.0 --skipApiVersionCheck --disableTelemetry --disableProductStyleUrl
    environment:
      AZURITE_ACCOUNTS: longshore:bG9uZ3Nob3JlLWxvY2Fs
    ports: ["127.0.0.1:10000:10000", "127.0.0.1:10001:10001"]
    volumes: ["azurite:/data"]

  # Makes the buckets, and exits. It uses this checkout's SDKs, so run `npm install` first.
  buckets:
    image: node:22-alpine
    command: node /longshore/scripts/local-buckets.js http://minio:9000 http://azurite:10000
    volumes: [".:/longshore:ro"]
    depends_on: [minio, azurite]

volumes:
  minio:
  azurite:
