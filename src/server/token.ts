import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyReply, FastifyRequest } from 'fastify';

/** A hook that wants `token` as a bearer token, or with `inQuery` also as `?token=`. */
export function requireToken(token: string, inQuery = false) {
  return async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    const given = inQuery ? (request.query as { token?: unknown }).token : undefined;
    if (hasToken(request, token) || (typeof given === 'string' && isSame(given, token))) return;
    await reply.code(401).header('www-authenticate', 'Bearer').send({ error: 'Send http.token as a bearer token.' });
  };
}

export function hasToken({ headers }: FastifyRequest, token: string | undefined): boolean {
  return token !== undefined && isSame(headers.authorization ?? '', `Bearer ${token}`);
}

/** In constant time, whatever the lengths. */
function isSame(a: string, b: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(a), digest(b));
}
