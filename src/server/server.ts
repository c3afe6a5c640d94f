import { fastify } from 'fastify';
import type { Config } from '../config/file.js';
import type { StreamHandle } from '../engine/run-streams.js';
import { messageOf } from '../errors.js';
import { metricsOf } from './metrics.js';
import { requireToken } from './token.js';
import { webhook } from './webhook.js';

export interface Server {
  address: string;
  close(): Promise<void>;
}

export async function serve({ host, port, token }: Config['http'], handles: StreamHandle[]): Promise<Server> {
  const app = fastify({ forceCloseConnections: true });
  const streams = handles.map(({ status }) => status);

  app.get('/healthz', async () => ({ status: 'ok' }));

  app.get('/readyz', async (_, reply) => {
    const notReady = streams.filter(({ state }) => state === 'starting' || state === 'failing').map(({ name }) => name);
    return reply.code(notReady.length > 0 ? 503 : 200).send({ ready: notReady.length === 0, notReady });
  });

  const metrics = metricsOf(handles);
  app.get('/metrics', async (_, reply) => reply.type(metrics.contentType).send(await metrics.metrics()));

  app.register(async (api) => {
    if (token !== undefined) api.addHook('onRequest', requireToken(token));
    api.get('/v1/streams', async () => ({ streams }));
    api.get<{ Params: { name: string } }>('/v1/streams/:name', async ({ params }, reply) => {
      return (
        streams.find(({ name }) => name === params.name) ?? reply.code(404).send({ error: 'There is no such stream.' })
      );
    });
  });

  app.register(webhook, { handles, token });

  const address = await app.listen({ host, port }).catch((error) => {
    throw new Error(`Cannot serve on ${host}:${port} (${messageOf(error)}). Change http.host or http.port.`);
  });
  return { address, close: () => app.close() };
}
