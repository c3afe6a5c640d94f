import type { FastifyError, FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Window } from '../checkpoint/history.js';
import type { Config } from '../config/file.js';
import type { Fleet } from '../daemon/fleet.js';
import type { StreamHandle } from '../daemon/stream-handle.js';
import { messageOf, Refusal } from '../errors.js';
import type { Executor } from '../loading/task.js';
import { guardApi, isPublic } from './access.js';
import { inTime, replayFiles, retry } from './actions.js';
import type { ZodTypes } from './openapi.js';
import { Rescued } from './rescued.js';
import * as schemas from './schemas.js';
import { belowSource } from './search.js';
import { batchView, fileView, iso, streamView } from './views.js';

const STREAM = '/v1/streams/:name';

/** `items` were read with a limit one higher, which shows whether there is another page. */
function paged<T>(items: T[], limit: number, cursorOf: (last: T) => string) {
  return { page: items.slice(0, limit), nextCursor: items.length > limit ? cursorOf(items[limit - 1]) : null };
}

function windowOf({ limit, cursor }: z.infer<typeof schemas.historyQuery>): Window {
  return { limit: limit + 1, before: cursor === undefined ? undefined : Number(cursor) };
}

function about<Reply extends z.ZodType>(summary: string, reply: Reply) {
  return { summary, params: schemas.streamName, response: { '2xx': reply, default: schemas.failure } };
}

export interface Served {
  handles: StreamHandle[];
  /** Where the streams change while the process runs. */
  fleet?: Fleet;
  http: Config['http'];
  executor?: Executor;
  /** For the commands that it advises. */
  configPath?: string;
}

export async function api(
  scope: FastifyInstance,
  { handles, fleet, http, executor, configPath = 'CONFIG.yaml' }: Served,
) {
  const app = scope.withTypeProvider<ZodTypes>();
  app.addHook('onRequest', guardApi(http));
  app.setErrorHandler<FastifyError>((error, _, reply) =>
    reply.code(error.statusCode ?? (error instanceof Refusal ? 409 : 503)).send({ error: messageOf(error) }),
  );
  // Many clients label an empty body as JSON.
  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) =>
    body === '' ? done(null) : parseJson(request, body, done),
  );

  const rescued = new Rescued(configPath);

  function named({ name }: { name: string }): StreamHandle {
    const handle = handles.find(({ spec }) => spec.name === name);
    if (handle) return handle;
    throw Object.assign(new Error('There is no such stream.'), { statusCode: 404 });
  }

  app.get('/openapi.json', async () => app.swagger());

  app.get(
    '/v1/streams',
    {
      schema: {
        summary: 'Every stream',
        response: { 200: z.object({ streams: z.array(schemas.stream), troubles: schemas.troubles }) },
      },
    },
    async () => ({ streams: handles.map(streamView), troubles: fleet?.troubles ?? [] }),
  );

  app.get(
    '/v1/workers',
    { schema: { summary: 'The processes that run load tasks', response: { 200: schemas.workers } } },
    async () => ({ workers: executor?.workers?.().map((it) => ({ ...it, lastSeenAt: iso(it.lastSeenAt) })) ?? null }),
  );

  app.get(STREAM, { schema: about("A stream's state and backlog", schemas.stream) }, async ({ params }) =>
    streamView(named(params)),
  );

  app.get(
    `${STREAM}/batches`,
    { schema: { ...about('Batches, newest first', schemas.batches), querystring: schemas.historyQuery } },
    async ({ params, query }) => {
      const { index, status, spec } = named(params);
      const { page, nextCursor } = paged(index.history.batches(windowOf(query)), query.limit, (it) => `${it.batchId}`);
      const rejections = await named(params).rejections();
      return { batches: page.map((it) => batchView(status, spec, it, rejections)), nextCursor };
    },
  );

  app.get(
    `${STREAM}/files`,
    { schema: { ...about('Files, by path', schemas.files), querystring: schemas.fileQuery } },
    async ({ params, query: { cursor = '', limit, path, search = '', rescued, changed, ...filters } }) => {
      const handle = named(params);
      await handle.peers?.follower?.listForReader();
      const rejections = await handle.rejections();
      const { spec, index } = handle;
      const { prefix, key } = belowSource(spec, path ?? search);
      const after = Buffer.from(cursor, 'base64url').toString();
      const query = { ...filters, search: key, rescued: Boolean(rescued), changed: Boolean(changed), after };
      const found =
        path === undefined
          ? index.statuses.find({ ...query, limit: limit + 1 })
          : [index.statuses.of(path) ?? index.statuses.of(prefix + key)];
      const files = [];
      for await (const file of found) if (file) files.push(fileView(spec, file, rejections));
      const { page, nextCursor } = paged(files, limit, ({ path }) => Buffer.from(path).toString('base64url'));
      return { files: page, nextCursor };
    },
  );

  app.get(
    `${STREAM}/schemas`,
    {
      schema: { ...about('Versions of the schema, newest first', schemas.schemas), querystring: schemas.historyQuery },
    },
    async ({ params, query }) => {
      const versions = named(params).index.history.schemas(windowOf(query));
      const { page, nextCursor } = paged(versions, query.limit, (it) => `${it.version}`);
      return { schemas: page.map((it) => ({ ...it, time: iso(it.time) })), nextCursor };
    },
  );

  app.get(
    `${STREAM}/rescued`,
    { schema: about('Rescued values, by column and reason', schemas.rescued) },
    ({ params }) => rescued.of(named(params), !isPublic(http)),
  );

  app.get(
    `${STREAM}/warnings`,
    { schema: about('Recent warnings, newest first', schemas.warnings) },
    async ({ params }) => ({
      warnings: named(params).warnings.filter(() => !isPublic(http)),
    }),
  );

  for (const [action, paused, summary] of [
    ['pause', true, 'Stop loading, until resumed'],
    ['resume', false, 'Load again'],
  ] as const) {
    app.post(`${STREAM}/${action}`, { schema: about(summary, schemas.pauseResult) }, async ({ params }) => ({
      paused,
      changed: await inTime(named(params).setPaused(paused)),
    }));
  }

  for (const [action, summary] of [
    ['trigger', 'Run a batch now'],
    ['list', 'List the source now'],
  ] as const) {
    app.post(`${STREAM}/${action}`, { schema: about(summary, schemas.accepted) }, async ({ params }, reply) => {
      await inTime(named(params).demand(action));
      reply.statusCode = 202;
      return { accepted: true } as const;
    });
  }

  app.post(
    `${STREAM}/retry`,
    {
      schema: {
        ...about('Make failed files due again, and apply rejected rows', schemas.retried),
        body: schemas.retryRequest,
      },
    },
    ({ params, body }) => retry(named(params), body ?? {}),
  );

  app.post(
    `${STREAM}/replay`,
    { schema: { ...about('Load files again, in place of their rows', schemas.replayed), body: schemas.replayRequest } },
    ({ params, body }) => replayFiles(named(params), body),
  );
}
