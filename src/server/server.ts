import { createHash, timingSafeEqual } from 'node:crypto';
import { fastify } from 'fastify';
import type { Config } from '../config/file.js';
import type { StreamStatus } from '../engine/status.js';
import { messageOf } from '../errors.js';

export interface Server {
  address: string;
  close(): Promise<void>;
}

export async function serve({ host, port, token }: Config['http'], streams: StreamStatus[]): Promise<Server> {
  const app = fastify({ forceCloseConnections: true });

  app.get('/healthz', async () => ({ status: 'ok' }));

  app.get('/readyz', async (_, reply) => {
    const notReady = streams.filter(({ state }) => state === 'starting' || state === 'failing').map(({ name }) => name);
    return reply.code(notReady.length > 0 ? 503 : 200).send({ ready: notReady.length === 0, notReady });
  });

  app.register(
    async (api) => {
      api.addHook('onRequest', async (request, reply) => {
        if (token === undefined || isSame(request.headers.authorization ?? '', `Bearer ${token}`)) return;
        await reply
          .code(401)
          .header('www-authenticate', 'Bearer')
          .send({ error: 'Send http.token as a bearer token.' });
      });
      api.get('/streams', async () => ({ streams }));
      api.get<{ Params: { name: string } }>('/streams/:name', async ({ params }, reply) => {
        return (
          streams.find(({ name }) => name === params.name) ??
          reply.code(404).send({ error: 'There is no such stream.' })
        );
      });
    },
    { prefix: '/v1' },
  );

  const address = await app.listen({ host, port }).catch((error) => {
    throw new Error(`Cannot serve on ${host}:${port} (${messageOf(error)}). Change http.host or http.port.`);
  });
  return { address, close: () => app.close() };
}

/** In constant time, whatever the lengths. */
function isSame(a: string, b: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(a), digest(b));
}
