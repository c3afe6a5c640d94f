import swagger from '@fastify/swagger';
import type { FastifyInstance, FastifySchema, FastifyTypeProvider } from 'fastify';
import { z } from 'zod';
import { VERSION } from '../version.js';

/** Gives handlers the types of their routes' schemas. */
export interface ZodTypes extends FastifyTypeProvider {
  validator: this['schema'] extends z.ZodType ? z.output<this['schema']> : unknown;
  serializer: this['schema'] extends z.ZodType ? z.input<this['schema']> : unknown;
}

/** Has routes take zod schemas, and describes those that are added from here on. */
export function useSchemas(app: FastifyInstance): void {
  app.setValidatorCompiler<z.ZodType>(({ schema }) => (input) => {
    const { data, error } = schema.safeParse(input);
    if (!error) return { value: data };
    return { error: new Error(error.issues.map(({ path, message }) => [...path, message].join(': ')).join('; ')) };
  });
  app.setSerializerCompiler(() => (reply) => JSON.stringify(reply));
  app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Longshore', version: VERSION },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
    transform: ({ schema = {}, url }) => ({ url, schema: described(schema, url) }),
    transformObject(document) {
      if (!('openapiObject' in document)) return document.swaggerObject;
      // The plugin takes every body for required, and the only one here is not.
      const body = document.openapiObject.paths?.['/v1/streams/{name}/retry']?.post?.requestBody;
      Object.assign(body ?? {}, { required: false });
      return document.openapiObject;
    },
  });
}

function described({ params, querystring, body, response = {}, ...rest }: FastifySchema, url: string): FastifySchema {
  const convert = (schemas: object, io: 'input' | 'output') =>
    Object.fromEntries(
      Object.entries(schemas).flatMap(([key, it]) =>
        it instanceof z.ZodType ? [[key, z.toJSONSchema(it, { io })]] : [],
      ),
    );
  const isApi = url.startsWith('/v1/');
  return {
    ...rest,
    ...convert({ params, querystring, body }, 'input'),
    response: convert(response ?? {}, 'output'),
    security: isApi ? [{ token: [] }] : [],
    hide: !isApi && rest.summary === undefined,
  };
}
