import type { FastifyInstance } from 'fastify';
import { parseMessage } from '../sources/files/notifications/parse.js';
import type { Served } from './api.js';
import { requireToken } from './token.js';

const PATH = '/v1/streams/:name/events';
/** Event Grid sends up to 1 MB at once. */
const BODY_LIMIT = 2 << 20;

/** Takes events from MinIO, Event Grid and Pub/Sub. A 2xx acknowledges them, so it waits for the checkpoint. */
export async function webhook(app: FastifyInstance, { handles, fleet, http: { token } }: Served): Promise<void> {
  app.addHook(
    'onRequest',
    token === undefined
      ? async (_, reply) => reply.code(403).send({ error: 'The webhook is off until http.token is set.' })
      : // Event Grid and Pub/Sub are given a URL, and cannot always be given a header.
        requireToken(token, true),
  );
  // Senders label their JSON in many ways, and an unreadable event is counted rather than refused and sent again.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'string', bodyLimit: BODY_LIMIT }, (_, body, done) => done(null, body));

  // The handshake of CloudEvents.
  app.options(PATH, async (_, reply) => reply.header('webhook-allowed-origin', '*').header('allow', 'POST').send());

  app.post<{ Params: { name: string }; Body?: string }>(PATH, async ({ params, body = '' }, reply) => {
    const handle = [...handles, ...(fleet?.families ?? [])].find(({ spec }) => spec.name === params.name);
    if (!handle) return reply.code(404).send({ error: 'There is no such stream.' });
    const notices = parseMessage({ body });
    const handshake = notices.find((notice) => notice.kind === 'validation');
    if (handshake) return { validationResponse: handshake.code };
    try {
      await handle.accept(notices);
      return { events: notices.length };
    } catch {
      return reply
        .code(503)
        .header('retry-after', '5')
        .send({ error: 'The stream cannot take events now. Its log says why.' });
    }
  });
}
