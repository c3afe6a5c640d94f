import { once } from 'node:events';
import { request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { serve } from './loopback.js';

/** Stands in front of a loopback `endpoint`. Each request takes the next of `faults`, or is passed on if none is left. */
export async function startFaultyProxy(endpoint) {
  const { hostname, port, pathname } = new URL(endpoint);
  const faults = [];
  const server = await serve((request, response) => {
    // The Host header stays ours, as it is signed.
    const forward = async ({ method, target: path, headers, body } = request) => {
      const [reply] = await once(send({ hostname, port, method, path, headers, agent: false }).end(body), 'response');
      const { connection, ...kept } = reply.headers;
      return { status: reply.statusCode, headers: kept, body: await buffer(reply) };
    };
    return (faults.shift() ?? pass)({ request, response, forward });
  });
  return { ...server, url: server.url + pathname.replace(/\/$/, ''), faults };
}

export async function pass({ response, forward }) {
  const { status, headers, body } = await forward();
  response.writeHead(status, headers).end(body);
}

export const answer =
  (status, body = '', headers = {}) =>
  ({ response }) =>
    response.writeHead(status, headers).end(body);

export const reset = ({ response }) => response.destroy();

export const hang = () => {};

/** The server acts, and the client never hears of it. */
export async function loseReply({ response, forward }) {
  await forward();
  response.destroy();
}

async function sendHalf({ response, forward }) {
  const { status, headers, body } = await forward();
  response.writeHead(status, headers);
  await new Promise((resolve) => response.write(body.subarray(0, body.length >> 1), resolve));
}

export const stallMidway = sendHalf;

export async function cutMidway(exchange) {
  await sendHalf(exchange);
  exchange.response.socket.end();
}
