import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A MinIO of its own, since a webhook's address must be known when the server starts. */
export async function startMinioWithWebhook(folder, url, token) {
  const address = `127.0.0.1:${await freePort()}`;
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: process.env.AWS_ACCESS_KEY_ID,
    MINIO_ROOT_PASSWORD: process.env.AWS_SECRET_ACCESS_KEY,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
    MINIO_CALLHOME_ENABLE: 'off',
    MINIO_NOTIFY_WEBHOOK_ENABLE_T: 'on',
    MINIO_NOTIFY_WEBHOOK_ENDPOINT_T: url,
    MINIO_NOTIFY_WEBHOOK_AUTH_TOKEN_T: token,
  };
  const args = ['server', `${folder}/data`, '--address', address, '--certs-dir', `${folder}/certs`, '--quiet'];
  const child = spawn(process.env.TEST_MINIO_BINARY, args, { env, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const endpoint = `http://${address}`;
  while (!(await fetch(`${endpoint}/minio/health/cluster`).catch(() => ({}))).ok) {
    if (child.exitCode !== null) throw new Error('MinIO did not start.');
    await sleep(100);
  }
  return { endpoint, arn: 'arn:minio:sqs::T:webhook', close: () => child.kill() && exited };
}
