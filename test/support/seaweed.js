import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { pass, startFaultyProxy } from './faulty-proxy.js';
import { freePort } from './minio.js';
import { serverAt } from './stores.js';

/** Besides the usual key, its S3 takes `lent0` and so on, which a test can hand out and take back. */
export const LENT_KEYS = 200;

/** SeaweedFS, with the table bucket `warehouse`. `s3` and `rest` are its addresses. */
export async function startSeaweed(folder) {
  const ports = new Set();
  while (ports.size < 9) ports.add(await freePort());
  const [master, masterGrpc, volume, volumeGrpc, filer, filerGrpc, s3, s3Grpc, rest] = ports;
  const keys = ['testkey', ...Array.from({ length: LENT_KEYS }, (_, at) => `lent${at}`)];
  const credentials = keys.map((accessKey) => ({ accessKey, secretKey: 'testsecret123' }));
  const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List', 'Tagging'] }];
  writeFileSync(`${folder}/s3.json`, JSON.stringify({ identities }));
  const flags = {
    ...{ dir: folder, ip: '127.0.0.1', 'ip.bind': '127.0.0.1', 'master.telemetry': false, filer: true, s3: true },
    ...{ 'master.port': master, 'master.port.grpc': masterGrpc, 'volume.port': volume, 'volume.port.grpc': volumeGrpc },
    ...{
      'filer.port': filer,
      'filer.port.grpc': filerGrpc,
      's3.port': s3,
      's3.port.grpc': s3Grpc,
      's3.port.iceberg': rest,
    },
    ...{
      's3.config': `${folder}/s3.json`,
      'master.volumeSizeLimitMB': 64,
      'volume.max': 100,
      'volume.minFreeSpace': 0,
    },
    ...{ 'filer.localSocket': `${folder}/f.sock`, 's3.localSocket': `${folder}/s.sock` },
  };
  const weed = serverAt('TEST_WEED_BINARY');
  const options = { cwd: folder, env: { HOME: folder } };
  const child = spawn(weed, ['server', ...Object.entries(flags).map(([name, it]) => `-${name}=${it}`)], {
    ...options,
    stdio: 'ignore',
  });
  const exited = once(child, 'exit');
  const close = () => child.kill('SIGKILL') && exited;
  while (!(await fetch(`http://127.0.0.1:${rest}/v1/config`).catch(() => ({}))).ok) {
    if (child.exitCode !== null) throw new Error('SeaweedFS did not start.');
    await sleep(100);
  }
  const shell = promisify(execFile)(weed, ['shell', `-master=127.0.0.1:${master}.${masterGrpc}`], options);
  shell.child.stdin.end('s3tables.bucket -create -name warehouse -account 000000000000\n');
  await shell;
  return { s3: `http://127.0.0.1:${s3}`, rest: `http://127.0.0.1:${rest}`, close };
}

/**
 * Stands in front of a server whose commits are not atomic, and passes on one request at a time. A request goes to
 * `front.handle`, which may be replaced.
 */
export async function startFront(endpoint) {
  const proxy = await startFaultyProxy(endpoint);
  const front = { ...proxy, handle: pass };
  let turn = Promise.resolve();
  const inTurn = (job) => {
    const result = turn.then(job);
    turn = result.catch(() => {});
    return result;
  };
  proxy.faults.shift = () => (exchange) =>
    front.handle({ ...exchange, forward: (request) => inTurn(() => exchange.forward(request)) });
  return front;
}
