import { type FastifyInstance, fastify } from 'fastify';
import { z } from 'zod';
import { messageOf } from '../errors.js';
import { guardMetrics, isPublic } from './access.js';
import { api, type Served } from './api.js';
import { dashboard } from './dashboard.js';
import { metricsOf } from './metrics.js';
import { useSchemas } from './openapi.js';
import { webhook } from './webhook.js';

export interface Server {
  address: string;
  warning?: string;
  close(): Promise<void>;
}

export function createApp(served: Served): FastifyInstance {
  const app = fastify({ forceCloseConnections: true });
  useSchemas(app);
  app.register(probes, served);
  app.register(api, served);
  app.register(webhook, served);
  app.register(dashboard);
  return app;
}

export async function serve(served: Served): Promise<Server> {
  const { host, port } = served.http;
  const app = createApp(served);
  const address = await app.listen({ host, port }).catch((error) => {
    throw new Error(`Cannot serve on ${host}:${port} (${messageOf(error)}). Change http.host or http.port.`);
  });
  const warning =
    'http.token is not set, so actions are off, and anyone who reaches this port can read file names and schemas.';
  return { address, warning: isPublic(served.http) ? warning : undefined, close: () => app.close() };
}

async function probes(app: FastifyInstance, { handles, fleet, http, executor }: Served) {
  // A restart cannot mend a store, so the only failure is no answer.
  app.get('/healthz', { schema: { summary: 'Answers unless the process is stuck' } }, async () => ({ status: 'ok' }));

  const readiness = z.object({ ready: z.boolean(), notReady: z.array(z.string()) });
  const schema = {
    summary: 'Fails while a stream starts or fails, or its store is silent',
    response: { 200: readiness, 503: readiness },
  };
  app.get('/readyz', { schema }, async (_, reply) => {
    const notReady = handles.flatMap((handle) => {
      handle.verdict();
      const { state, name, silentStore } = handle.status;
      return state === 'starting' || state === 'failing' || silentStore ? name : [];
    });
    notReady.push(...(fleet?.families ?? []).flatMap((it) => (it.hasListed && !it.error ? [] : it.spec.name)));
    return reply.code(notReady.length > 0 ? 503 : 200).send({ ready: notReady.length === 0, notReady });
  });

  const metrics = metricsOf(handles, executor, fleet);
  app.get(
    '/metrics',
    { schema: { summary: 'Metrics for Prometheus' }, onRequest: guardMetrics(http) },
    async (_, reply) => reply.type(metrics.contentType).send(await metrics.metrics()),
  );
}
